//! Run-time choice of the instruction set.

/// Declares `Level`, with a variant for each instruction set of the target, and `dispatch!`. `$dollar` is `$`.
macro_rules! levels {
    ($dollar:tt $($variant:ident($token:ty)),*; |$lanes:pat_param| $best:expr) => {
        /// An instruction set that this processor has.
        #[derive(Clone, Copy, Debug)]
        pub enum Level {
            $($variant($token)),*
        }

        impl Level {
            /// The fastest instruction set with at most `lanes` lanes, which is at least four.
            #[inline]
            pub fn up_to($lanes: usize) -> Self {
                $best
            }
        }

        /// Calls a function that is generic over [`Simd`](super::Simd), compiled once for each instruction set.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __dispatch {
            ($dollar level:expr, $dollar function:ident $dollar arguments:tt) => {
                match $dollar level {
                    $(Level::$variant(simd) => dispatch!(@enter simd, $dollar function $dollar arguments),)*
                }
            };
            (for_integers $dollar level:expr, $dollar function:ident $dollar arguments:tt) => {
                match $dollar level.for_integers() {
                    Some(simd) => dispatch!(@enter simd, $dollar function $dollar arguments),
                    None => dispatch!($dollar level, $dollar function $dollar arguments),
                }
            };
            (@enter $dollar simd:ident, $dollar function:ident($dollar ($dollar argument:expr),*)) => {
                $dollar simd.enter(#[inline(always)] move || $dollar function($dollar simd, $dollar ($dollar argument),*))
            };
        }

        pub use __dispatch as dispatch;
    };
}

#[cfg(x86_vectors)]
levels! {
    $ Sse2(super::sse2::Sse2), Avx2(super::avx2::Avx2<false>), Avx512(super::avx512::Avx512);
    |lanes| match (super::avx512::Avx512::detect(), super::avx2::Avx2::<false>::detect()) {
        (Some(simd), _) if lanes >= 16 => Self::Avx512(simd),
        (_, Some(simd)) if lanes >= 8 => Self::Avx2(simd),
        _ => Self::Sse2(super::sse2::Sse2),
    }
}

#[cfg(neon_vectors)]
levels! {
    $ Neon(super::neon::Neon<false>), Dot(super::neon::Neon<true>);
    |_| super::neon::Neon::detect().map_or(Self::Neon(super::neon::Neon::BASELINE), Self::Dot)
}

#[cfg(target_arch = "wasm32")]
levels! { $ Simd128(super::wasm::Simd128); |_| Self::Simd128(super::wasm::Simd128) }

#[cfg(not(any(x86_vectors, neon_vectors, target_arch = "wasm32")))]
levels! { $ Scalar(super::Scalar); |_| Self::Scalar(super::Scalar) }

/// An extension for integer products is no level of its own, so that only the steps with such products are compiled for it.
impl Level {
    /// AVX-VNNI, in place of AVX2.
    #[cfg(x86_vectors)]
    #[inline]
    pub fn for_integers(self) -> Option<super::avx2::Avx2<true>> {
        if let Self::Avx2(_) = self { super::avx2::Avx2::<true>::detect() } else { None }
    }

    /// i8mm.
    #[cfg(neon_vectors)]
    #[inline]
    pub fn for_integers(self) -> Option<super::neon::Neon<true, true>> {
        if let Self::Dot(simd) = self { simd.with_squares() } else { None }
    }

    #[cfg(not(any(x86_vectors, neon_vectors)))]
    #[inline]
    pub fn for_integers(self) -> Option<super::Scalar> {
        None
    }
}
