//! What is worked out from a constant is worked out once, however many operators share the constant.

use super::Builder;
use crate::error::Result;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::hash::Hash;

/// A map for each pair of key and value types.
#[derive(Default)]
pub struct Memo(HashMap<TypeId, Box<dyn Any>>);

impl Memo {
    fn map<Map: Any + Default>(&mut self) -> &mut Map {
        let map = self.0.entry(TypeId::of::<Map>()).or_insert_with(|| Box::<Map>::default());
        map.downcast_mut().expect("it is stored under its own type")
    }
}

impl Builder {
    /// Keeps something about a tensor for the rest of the block that is being built.
    pub fn remember<K: Hash + Eq + 'static, V: Clone + 'static>(&mut self, key: K, value: V) {
        self.of_block.map::<HashMap<K, V>>().insert(key, value);
    }

    pub fn recall<K: Hash + Eq + 'static, V: Clone + 'static>(&mut self, key: &K) -> Option<V> {
        self.of_block.map::<HashMap<K, V>>().get(key).cloned()
    }

    /// What `make` gives, which must depend on `key` alone. If it leaves work for run time, it is called each time.
    pub fn once<K: Hash + Eq + 'static, V: Clone + 'static>(
        &mut self,
        key: K,
        make: impl FnOnce(&mut Self) -> Result<V>,
    ) -> Result<V> {
        if let Some(value) = self.memo.map::<HashMap<K, V>>().get(&key) {
            return Ok(value.clone());
        }
        let nodes = self.block.len();
        let value = make(self)?;
        if self.block.len() == nodes {
            self.memo.map::<HashMap<K, V>>().insert(key, value.clone());
        }
        Ok(value)
    }
}
