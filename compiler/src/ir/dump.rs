//! The program as text, for people who work on the compiler or want to see what it did.

use super::{Access, Block, Compute, Counter, Formula, Kind, LoopId, Node, Program, Purpose, Source, Term, View};
use std::fmt::{self, Display, Formatter};

impl Display for LoopId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Display for Counter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self { of, lead: 0, period: 1, count } => write!(f, "({of}%{count})"),
            Self { of, lead, period, count } => write!(f, "(({of}+{lead})/{period}%{count})"),
        }
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}+{}", self.dtype, self.buffer.0, self.offset)?;
        self.moves.iter().try_for_each(|(counter, stride)| write!(f, "{stride:+}*{counter}"))?;
        let axes: Vec<_> = self.axes().map(|(len, stride)| format!("{len}:{stride}")).collect();
        write!(f, "[{}]", axes.join(" "))
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.views().map(View::to_string).collect::<Vec<_>>().join(" at "))
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for function in &self.functions {
            writeln!(f, "function {:?}", function.name)?;
            function.inputs.iter().try_for_each(|port| writeln!(f, "  input {:?} {}", port.name, port.view))?;
            write_block(f, &function.body, "  ")?;
            function.outputs.iter().try_for_each(|port| writeln!(f, "  output {:?} {}", port.name, port.view))?;
        }
        Ok(())
    }
}

fn write_block(f: &mut Formatter<'_>, block: &Block, indent: &str) -> fmt::Result {
    let inner = format!("{indent}  ");
    for node in block {
        write!(f, "{indent}{}: ", Vec::from_iter(node.origins.iter().map(|origin| &*origin.name)).join(" "))?;
        write_heading(f, node)?;
        for note in &node.notes {
            writeln!(f, "{inner}// {} #{}: {}", note.what, note.buffer.0, note.why)?;
        }
        node.compute().map_or(Ok(()), |compute| write_compute(f, compute, &inner))?;
        for (index, block) in node.blocks().into_iter().enumerate() {
            if index > 0 {
                writeln!(f, "{indent}--")?;
            }
            write_block(f, block, &inner)?;
        }
    }
    Ok(())
}

fn write_heading(f: &mut Formatter<'_>, node: &Node) -> fmt::Result {
    match &node.kind {
        Kind::Compute(Compute { dims, kernel: Some(kernel), .. }) => writeln!(f, "for {dims:?} by {kernel:?}"),
        Kind::Compute(Compute { dims, .. }) => writeln!(f, "for {dims:?}"),
        Kind::Call { function, inputs, outputs } => {
            let list = |views: &[View]| views.iter().map(View::to_string).collect::<Vec<_>>().join(", ");
            writeln!(f, "{} = {function:?}({})", list(outputs), list(inputs))
        }
        Kind::Require { condition, failure } => writeln!(f, "require {condition} or {failure:?}"),
        Kind::Repeat { head, .. } => {
            let purpose = match head.purpose {
                Purpose::Recurrence => "repeat",
                Purpose::Strips => "strips",
                Purpose::Threads => "threads",
            };
            writeln!(f, "{purpose} {} in 0..{}", head.id, head.count)
        }
        Kind::When { beat, .. } => {
            writeln!(f, "when {} in {}..={} every {}", beat.of, beat.first, beat.last(), beat.period)
        }
        Kind::While { condition, .. } => writeln!(f, "while {condition}"),
        Kind::If { condition, .. } => writeln!(f, "if {condition}"),
        Kind::Step { .. } => writeln!(f, "step"),
    }
}

fn write_compute(f: &mut Formatter<'_>, compute: &Compute, indent: &str) -> fmt::Result {
    match &compute.source {
        Some(Source::Reduce(reduction)) => {
            write_formula(f, &reduction.formula, &format!("{indent}  "))?;
            writeln!(f, "{indent}sum = {:?} of %{} over {:?}", reduction.op, reduction.term, reduction.window)?;
        }
        Some(Source::Product(product)) => {
            let offset = match product.activation_offset {
                0 => String::new(),
                offset => format!(" + {offset}"),
            };
            writeln!(f, "{indent}sum = product({}{offset}, {})", product.activations, product.weights)?;
        }
        None => {}
    }
    write_formula(f, &compute.formula, indent)?;
    compute.stores.iter().try_for_each(|store| match store.total {
        Some(op) => writeln!(f, "{indent}{} = {op:?} of %{} over the last axis", store.to, store.term),
        None => writeln!(f, "{indent}{} = %{}", store.to, store.term),
    })
}

fn write_formula(f: &mut Formatter<'_>, formula: &Formula, indent: &str) -> fmt::Result {
    formula.terms.iter().enumerate().try_for_each(|(number, term)| {
        write!(f, "{indent}%{number} = ")?;
        match term {
            Term::Load(access) => writeln!(f, "{access}"),
            Term::Apply(op, operands) => writeln!(f, "{op:?} {operands:?}"),
            Term::Lookup(table, index) => writeln!(f, "entry %{index} of {table}"),
            Term::Accumulator(_) => writeln!(f, "sum"),
            Term::Literal(number) => writeln!(f, "{number:?}"),
            Term::Argument(index, _) => writeln!(f, "argument {index}"),
        }
    })
}
