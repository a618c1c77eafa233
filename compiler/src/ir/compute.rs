use super::{Access, DType, Few, Formula, Lane, Number, Op, Term, Use, View};
use crate::kernels::Kernel;
use std::rc::Rc;
use tflite_aot_runtime::kernels::Blocks;

/// For each position in `dims`: an optional sum or other reduction, a formula, and stores of its results.
///
/// Every view starts with the axes `dims`. Those of the source go on with the axes of its window.
#[derive(Clone, Debug)]
pub struct Compute {
    pub dims: Few<usize>,
    pub source: Option<Source>,
    pub formula: Formula,
    pub stores: Vec<Store>,
    /// How it is run, once that is chosen. From then on its axes may be cut, but not reordered, split or merged.
    pub kernel: Option<Rc<dyn Kernel>>,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub to: Access,
    pub term: usize,
    /// Combines the term along the node's last axis, along which `to` then does not move.
    pub total: Option<Op>,
}

impl Store {
    pub fn new(to: impl Into<Access>, term: usize) -> Self {
        Self { to: to.into(), term, total: None }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Reduce(Reduction),
    Product(Box<Product>),
}

/// Combines a term over a window. Pooling is this with overlapping views.
#[derive(Clone, Debug)]
pub struct Reduction {
    pub op: Op,
    pub window: Vec<usize>,
    pub formula: Formula,
    pub term: usize,
}

/// The sum of `activations * weights` over a window: every matrix product and convolution.
/// The last of the node's axes is the output channel.
#[derive(Clone, Debug)]
pub struct Product {
    pub activations: View,
    /// Once they are packed, one axis stands for the whole window.
    pub weights: View,
    /// For weights that are packed with a scale for each block. The sum is then a float.
    pub blocks: Option<Blocks>,
    /// Whether a kernel may round both factors to 16 bits.
    pub leeway: Leeway,
    /// What the kernel adds to each activation, to suit its instructions.
    pub activation_offset: i32,
    /// The elements past the last of the activations that the kernel loads and ignores.
    pub activation_overread: usize,
    /// The same for the weights.
    pub weight_overread: usize,
    /// Working memory for the kernel.
    pub scratch: Option<View>,
    /// The terms of each sum, not counting those that a kernel adds.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leeway {
    None,
    /// Both factors come from values that were already rounded to 8 bits.
    Coarse,
    /// The same, and the activations of each sum are probabilities, which add up to one.
    CoarseProbabilities,
}

impl Product {
    /// The two views have equal dimensions, of which the first `rank` are not summed over.
    pub fn new(activations: View, weights: View, rank: usize) -> Self {
        let depth = activations.dims[rank..].iter().product();
        Self {
            activations,
            weights,
            blocks: None,
            leeway: Leeway::None,
            activation_offset: 0,
            activation_overread: 0,
            weight_overread: 0,
            scratch: None,
            depth,
        }
    }

    /// The same sums as a reduction. The weights must not be packed.
    pub fn to_reduction(&self, rank: usize) -> Reduction {
        let mut formula = Formula::default();
        let mut activation = formula.push(Term::Load(self.activations.clone().into()));
        let mut weight = formula.push(Term::Load(self.weights.clone().into()));
        let mut apply = |op: Op, operands: &[usize]| formula.push(Term::Apply(op, operands.into()));
        let lane = self.activations.dtype.lane();
        match self.weights.dtype {
            DType::F16 => weight = apply(Op::DecodeF16, &[weight]),
            dtype if dtype.lane() != lane => weight = apply(Op::ToFloat, &[weight]),
            _ => {}
        }
        if lane == Lane::I32 && self.activation_offset != 0 {
            let offset = formula.push(Term::Literal(Number::I32(self.activation_offset)));
            activation = formula.push(Term::Apply(Op::AddI32, [activation, offset][..].into()));
        }
        let term = formula.push(Term::Apply(Op::of(Op::MUL, lane), [activation, weight][..].into()));
        Reduction { op: Op::of(Op::ADD, lane), window: self.activations.dims[rank..].to_vec(), formula, term }
    }
}

impl Compute {
    /// Stores the source's result as it is.
    pub fn of_source(source: Source, to: View) -> Self {
        let formula = Formula { terms: vec![Term::Accumulator(to.dtype.lane())] };
        let dims = to.dims.clone();
        Self { dims, source: Some(source), formula, stores: vec![Store::new(to, 0)], kernel: None }
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The source and the destination, if it does nothing but copy.
    pub fn as_copy(&self) -> Option<(&View, &View)> {
        match (&self.source, &self.formula.terms[..], &self.stores[..]) {
            (None, [Term::Load(from)], [store @ Store { total: None, .. }])
                if from.view.dtype == store.to.view.dtype =>
            {
                Some((from.direct()?, store.to.direct()?))
            }
            _ => None,
        }
    }

    pub fn product(&self) -> Option<&Product> {
        if let Some(Source::Product(product)) = &self.source { Some(product) } else { None }
    }

    pub fn product_mut(&mut self) -> Option<&mut Product> {
        if let Some(Source::Product(product)) = &mut self.source { Some(product) } else { None }
    }

    pub fn reduction(&self) -> Option<&Reduction> {
        if let Some(Source::Reduce(reduction)) = &self.source { Some(reduction) } else { None }
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.reduction().map(|reduction| &reduction.formula).into_iter().chain([&self.formula])
    }

    pub fn formulas_mut(&mut self) -> impl Iterator<Item = &mut Formula> {
        let inner = if let Some(Source::Reduce(reduction)) = &mut self.source { Some(reduction) } else { None };
        inner.map(|reduction| &mut reduction.formula).into_iter().chain([&mut self.formula])
    }

    /// Lets `change` rewrite each formula, along with the numbers of the terms that are its results.
    pub fn change_formulas(&mut self, mut change: impl FnMut(&mut Formula, Vec<&mut usize>)) {
        change(&mut self.formula, self.stores.iter_mut().map(|store| &mut store.term).collect());
        if let Some(Source::Reduce(reduction)) = &mut self.source {
            change(&mut reduction.formula, vec![&mut reduction.term]);
        }
    }

    /// What the formula loads and stores.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.formula.loads().chain(self.stores.iter().map(|store| &store.to))
    }

    pub fn has_totals(&self) -> bool {
        self.stores.iter().any(|store| store.total.is_some())
    }

    pub fn is_wide(&self) -> bool {
        self.formulas().any(Formula::is_wide)
    }

    pub fn macs(&self) -> u64 {
        self.product().map_or(0, |product| self.len() as u64 * product.depth as u64)
    }

    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a View, Use)) {
        if let Some(product) = self.product() {
            visit(&product.activations, Use { overread: product.activation_overread, ..Use::READ });
            visit(&product.weights, Use { overread: product.weight_overread, ..Use::READ });
            product.scratch.iter().for_each(|view| visit(view, Use::WRITE));
        }
        self.formulas().for_each(|formula| formula.visit(visit));
        self.stores.iter().for_each(|store| store.to.visit(true, visit));
    }

    pub fn visit_mut(&mut self, visit: &mut dyn FnMut(&mut View)) {
        self.product_mut().into_iter().flat_map(|product| &mut product.scratch).for_each(&mut *visit);
        self.formulas_mut().flat_map(Formula::tables_mut).for_each(&mut *visit);
        self.views_mut().into_iter().for_each(visit);
    }

    /// The views that start with the axes `dims`, those of the stores first.
    pub fn views_mut(&mut self) -> Vec<&mut View> {
        let accesses = self.stores.iter_mut().map(|store| &mut store.to).chain(self.formula.loads_mut());
        let mut views: Vec<_> = accesses.flat_map(Access::views_mut).collect();
        match &mut self.source {
            Some(Source::Product(product)) => views.extend([&mut product.activations, &mut product.weights]),
            Some(Source::Reduce(reduction)) => views.extend(reduction.formula.loads_mut().flat_map(Access::views_mut)),
            None => {}
        }
        views
    }

    /// Changes the axes of every view in the same way.
    pub fn rearrange(&mut self, change: impl Fn(&View) -> View) {
        self.views_mut().into_iter().for_each(|view| *view = change(view));
        self.dims = self.stores[0].to.view.dims.clone();
    }

    /// The same work for `len` positions along `axis`.
    pub fn slice(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut part = self.clone();
        part.rearrange(|view| view.slice(axis, start, len));
        part
    }

    /// Puts the axes in `order` first, merged where every view allows, and leaves the others after them as they are.
    pub fn merge_axes(&mut self, order: &[usize]) {
        let mut views = self.views_mut();
        let mut merged: Vec<_> = views.iter().map(|view| view.permute(order)).collect();
        super::coalesce(&mut merged);
        for (view, merged) in views.iter_mut().zip(merged) {
            let others = (0..view.rank()).filter(|axis| !order.contains(axis)).map(|axis| view.axis(axis));
            **view = view.with_axes(merged.axes().chain(others));
        }
        self.dims = self.stores[0].to.view.dims.clone();
    }

    pub fn tidy(&mut self) {
        self.change_formulas(Formula::tidy);
    }
}
