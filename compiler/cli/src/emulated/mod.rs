//! Runs generated code for another target: as real firmware under QEMU, or as WebAssembly under Node.

mod machine;

use crate::cache::{self, Toolchain};
use crate::model::Model;
use crate::package;
use crate::program::{self, Calls};
use crate::slots::{bytes_of, members};
use anyhow::{Context, Result, anyhow, bail, ensure};
use machine::Machine;
use tflite_aot_compiler::{Compiled, Method};
use tflite_aot_runtime::Error;

const OTHER_WAYS: &str =
    "The board of thumbv8m.main-none-eabihf is the largest, and `inspect` and `compile` need no board";

/// What came of the calls of the last signature.
pub struct Outcome {
    /// Call after call, and within each the outputs in order.
    pub outputs: Vec<u8>,
    /// For each call, where the emulator counts them.
    pub instructions: Vec<u64>,
    /// For each call, where the code runs at its real speed.
    pub nanoseconds: Vec<u64>,
    /// For each call of a resumable model on a board: its slices, and the instructions of the longest.
    pub slices: Vec<u64>,
    pub longest_slices: Vec<u64>,
    /// On a board.
    pub footprint: Option<Footprint>,
}

pub struct Footprint {
    pub flash_bytes: u32,
    pub ram_bytes: u32,
}

/// The statement of the guest that serves the calls of one method.
fn glue(method: &Method, times_slices: bool) -> String {
    let received =
        String::from_iter(members("places", &method.inputs).map(|place| format!("receive({place}.flat_mut());")));
    let sent = String::from_iter(members("outputs", &method.outputs).map(|output| format!("send({output}.flat());")));
    let accessor = method.accessor();
    let in_place = method.in_place();
    let question_mark = if method.can_fail { "?" } else { "" };
    let call = match times_slices {
        false => format!("core::hint::black_box(&mut *model).{in_place}()"),
        true => format!(
            "loop {{
                let progress = core::hint::black_box(&mut *model).{}();
                let now = ticks();
                slices = [slices[0] + 1, now.wrapping_sub(before).max(slices[1])];
                before = now;
                if let core::task::Poll::Ready(outputs) = progress {{ break outputs; }}
            }}",
            method.resume()
        ),
    };
    let sent_slices = if times_slices { "send(&slices);" } else { "" };
    format!(
        "serve_method(|model| {{
            let places = model.{accessor}();
            {received}
            let start = ticks();
            let (mut before, mut slices) = (start, [0_u32; 2]);
            let outputs = {call}{question_mark};
            let elapsed = (core::hint::black_box(&outputs), ticks().wrapping_sub(start)).1;
            {sent}
            {sent_slices}
            Ok(elapsed)
        }})?;"
    )
}

/// Only a board's clock is quick enough to read after each slice.
fn times_slices(machine: &Machine, compiled: &Compiled) -> bool {
    compiled.api().is_resumable() && matches!(machine, Machine::Board(_))
}

/// The target's name, unless it is this machine.
pub fn foreign_target(model: &Model) -> Result<Option<&str>> {
    Ok(match model.target.as_deref() {
        Some(triple) if !cache::is_host(triple)? => Some(triple),
        _ => None,
    })
}

pub fn run(model: &Model, triple: &str, compiled: &Compiled, all: &[Calls]) -> Result<Outcome> {
    ensure!(model.threads == 1, "--threads is for this machine's own target");
    let machine = Machine::of(triple)?;
    // Off a board, `--cpu` chooses what is emulated, and the code finds out at run time.
    let built_for = model.cpu().filter(|_| matches!(machine, Machine::Board(_)));
    let mut toolchain = Toolchain::foreign(triple, built_for);
    let mut files = package::model(compiled, "Model")?;
    files.push(("main.rs".into(), include_bytes!("guest/main.rs.in").into()));
    let statements =
        String::from_iter(all.iter().map(|calls| glue(calls.method(compiled), times_slices(&machine, compiled))));
    files.push(("call.rs".into(), format!("fn serve_all() -> Result<(), Error> {{ {statements} Ok(()) }}").into()));
    machine.prepare(&mut files, &mut toolchain);
    let guest = cache::build(&files, &toolchain).map_err(|error| explain_size(error, compiled))?;

    let folder = tempfile::tempdir()?;
    Calls::write_all(all, &mut std::fs::File::create(folder.path().join("input"))?)?;
    let finished = machine.command(&guest, model.cpu()).current_dir(&folder).output().with_context(|| {
        format!("cannot start {}; on Debian it is in the package {}", machine.emulator(), machine.debian_package())
    })?;
    let printed = String::from_utf8_lossy(&finished.stderr);
    match finished.status.code() {
        Some(0) => {}
        Some(3) => bail!("a call failed: {}", Error::IndexOutOfRange),
        Some(4) => bail!("a call failed: {}", Error::DivisionByZero),
        _ => bail!("the emulator ended with {}: {printed}", finished.status),
    }
    let written = std::fs::read(folder.path().join("output"))?;
    read_outcome(&machine, compiled, all, &written, &printed)
        .with_context(|| format!("the emulator's output is incomplete: {printed}"))
}

/// Takes the verdict of the linker script out of all that the linker prints.
fn explain_size(error: anyhow::Error, compiled: &Compiled) -> anyhow::Error {
    let printed = error.to_string();
    let does_not_fit = |memory: &str| printed.contains(&format!("does not fit the emulated board's {memory}"));
    let report = compiled.report();
    if does_not_fit("flash") {
        anyhow!(
            "the model does not fit the emulated board's flash: its weights take {} bytes. {OTHER_WAYS}",
            report.weight_bytes
        )
    } else if does_not_fit("RAM") {
        anyhow!(
            "the model does not fit the emulated board's RAM: an instance takes {} bytes. {OTHER_WAYS}",
            report.arena_bytes
        )
    } else {
        error
    }
}

/// From what the guest wrote, and what its emulator printed.
fn read_outcome(
    machine: &Machine,
    compiled: &Compiled,
    all: &[Calls],
    mut written: &[u8],
    printed: &str,
) -> Option<Outcome> {
    let mut outputs = Vec::new();
    let mut ticks = Vec::new();
    let mut slices = Vec::new();
    let mut longest_slices = Vec::new();
    for calls in all {
        let output_bytes: usize = calls.method(compiled).outputs.iter().map(bytes_of).sum();
        outputs.clear();
        for _ in 0..calls.count {
            outputs.extend_from_slice(written.split_off(..output_bytes)?);
            if times_slices(machine, compiled) {
                slices.push(take_word(&mut written)?.into());
                longest_slices.push(take_word(&mut written)?);
            }
            ticks.push(take_word(&mut written)?);
        }
    }
    let of_last = |figures: Vec<u64>| figures[figures.len().saturating_sub(program::last(all).count)..].to_vec();
    let footprint = Footprint { flash_bytes: take_word(&mut written)?, ram_bytes: take_word(&mut written)? };
    written.is_empty().then(|| Outcome {
        outputs,
        instructions: of_last(machine.instructions(&ticks, printed)),
        nanoseconds: of_last(machine.nanoseconds(&ticks)),
        slices: of_last(slices),
        longest_slices: of_last(machine.instructions(&longest_slices, "")),
        footprint: matches!(machine, Machine::Board(_)).then_some(footprint),
    })
}

fn take_word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}
