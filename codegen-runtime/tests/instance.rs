//! Instances in a shared arena leave no byte of it uninitialised.

use std::mem::{MaybeUninit, transmute};
use tflite_aot_runtime::{Arena, instance};

instance! { pub struct Model([u8; 3]); }

const SIZE: usize = size_of::<Model>();

#[test]
fn assigning_an_instance_writes_all_its_bytes() {
    // SAFETY: a constant with an uninitialised byte does not compile.
    const NEW: [u8; SIZE] = unsafe { transmute(Model::new()) };
    let mut arena = Arena::<{ 2 * SIZE }>::new();
    arena.0.fill(7);
    *Model::in_arena(&mut arena) = Model::new();
    assert_eq!(NEW, [0; SIZE]);
    assert_eq!(arena.0, [[0; SIZE], [7; SIZE]].as_flattened());
}

#[test]
fn an_instance_initialises_the_padding_of_the_arena_that_it_covers() {
    let mut memory = MaybeUninit::<Arena<3>>::uninit();
    // SAFETY: the arena is filled before it is used, and its padding is read only after `in_arena` has written it.
    let bytes: [u8; SIZE] = unsafe {
        memory.as_mut_ptr().write_bytes(7, 1);
        transmute(Model::in_arena(memory.assume_init_mut()).clone())
    };
    assert_eq!(bytes[..3], [0, 7, 7]);
    assert_eq!(bytes[3..], [0; SIZE - 3]);
}
