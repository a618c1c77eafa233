//! The constants that steps read, in one block and in the order of their first use.

use super::Plan;
use std::collections::BTreeMap;

impl Plan {
    pub(super) fn collect_weights(&mut self) {
        // Equal constants are stored once. A tree compares only their first bytes, where a hash would read them all.
        let mut known = BTreeMap::new();
        for node in self.program.blocks().flatten() {
            node.visit(&mut |view, _| {
                let id = view.buffer;
                let Some(data) = self.program.buffers[id.0].data().filter(|_| !self.offsets.contains_key(&id)) else {
                    return;
                };
                let bytes = self.padded_bytes[id.0];
                let append = || {
                    let offset = self.weights.len().next_multiple_of(self.machine.alignment(bytes));
                    self.weights.resize(offset, 0);
                    self.weights.extend_from_slice(data);
                    self.weights.resize(offset + bytes, 0);
                    offset
                };
                self.offsets.insert(id, *known.entry((data, bytes)).or_insert_with(append));
            });
        }
    }
}
