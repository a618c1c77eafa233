//! A procedural macro runs on the host and cannot see the target, so a macro that the build script completes hands it over,
//! with a folder for large weights.

/// `$dollar` is `$`.
macro_rules! for_target {
    ($dollar:tt $triple:literal $scratch:literal) => {
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __include_model {
                    ($dollar ($dollar arguments:tt)*) => {
                        $dollar crate::macros::include_model!($dollar crate $triple $scratch $dollar ($dollar arguments)*);
                    };
                }

        pub use __include_model as include_model;
    };
}

include!(concat!(env!("OUT_DIR"), "/target.rs"));
