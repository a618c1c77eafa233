use crate::model::Model;
use crate::report;
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;
use tabwriter::TabWriter;
use tflite_aot_compiler::inspect::inspect;
use tflite_aot_compiler::write_files;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// List every operator and every tensor of open size
    #[arg(long, group = "form")]
    all: bool,
    /// Print JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print the optimised program, node by node
    #[arg(long, group = "form")]
    ir: bool,
    /// Also write a page with the graph, the memory plan and the cost of each step
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let model = &arguments.model;
    let inspection = model.process(|options| options.listing = arguments.ir, inspect)?;
    if let Some(path) = &arguments.html {
        let page = report::html::page(&inspection, &model.path.file_name().unwrap_or_default().to_string_lossy());
        write_files("".as_ref(), &[(path.clone(), page)])?;
    }
    let mut out = std::io::stdout().lock();
    if arguments.json {
        let text = report::json::text(&report::json::of(&inspection)) + "\n";
        out.write_all(text.as_bytes())?;
    } else if arguments.ir {
        let listing = inspection.compiled.as_ref().ok().and_then(|compiled| compiled.listing());
        write!(out, "{}", listing.unwrap_or_default())?;
    } else {
        let mut table = TabWriter::new(out);
        report::text::write(&mut table, &inspection, arguments.all)?;
        table.flush()?;
    }
    inspection.compiled.map(drop).map_err(|error| model.explain(&error))
}
