//! Loops that stay fast where only the model's crate is optimised. At `opt-level = 1` rustc takes generic functions
//! ready-made from unoptimised dependencies, so each pass over a plain range would be a call that spills every register.

use core::ops::Range;

/// The numbers of a range, for a loop of a kernel.
#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn counted(range: Range<usize>) -> Range<usize> {
    range
}

/// The same, with no generic function between it and its `for`.
#[cfg(debug_assertions)]
#[inline]
pub fn counted(range: Range<usize>) -> impl IntoIterator<Item = usize> {
    struct Counted(Range<usize>);
    struct Counter(Range<usize>);

    impl IntoIterator for Counted {
        type Item = usize;
        type IntoIter = Counter;

        #[inline]
        fn into_iter(self) -> Counter {
            Counter(self.0)
        }
    }

    impl Iterator for Counter {
        type Item = usize;

        #[inline]
        fn next(&mut self) -> Option<usize> {
            let number = self.0.start;
            if number >= self.0.end {
                return None;
            }
            self.0.start = number + 1;
            Some(number)
        }
    }

    Counted(range)
}

/// `a.min(b)`, which is generic too.
#[inline(always)]
pub fn lesser(a: usize, b: usize) -> usize {
    if b < a { b } else { a }
}
