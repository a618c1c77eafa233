//! When two tensors can have the same memory. This one analysis removes copies, lets formulas work in place, and
//! updates the state where it lies.

use super::graph::Graph;
use super::{Attempt, require};
use crate::ir::{Compute, Node, Storage, View};

/// Whether the order of a node's positions cannot matter: what it both reads and writes, it does in place.
pub fn is_order_free(compute: &Compute) -> bool {
    let repeats_positions =
        compute.product().is_some() || compute.kernel.as_ref().is_some_and(|kernel| kernel.repeats_positions());
    let mut is_free = true;
    compute.visit(&mut |view, usage| {
        let mut written = compute.stores.iter().map(|store| &store.to.view).filter(|to| to.buffer == view.buffer);
        is_free &= match usage.writes {
            true => !usage.indexed && written.all(|to| to.dtype == view.dtype),
            false => written.all(|to| to == view && !usage.indexed && !repeats_positions && !view.is_broadcast()),
        };
    });
    is_free
}

/// Moves the whole buffer `guest` to where `host` is. The node at `handover` reads the one and writes the other, and
/// goes away if it is left copying something onto itself.
pub fn share(graph: &mut Graph, guest: &View, host: &View, handover: usize) -> Attempt<()> {
    require(guest.buffer != host.buffer && graph.is_whole(guest), "it is only a part of a tensor")?;
    check_lifetimes(graph, guest, host, handover)?;
    let users = Vec::from_iter(graph.users(guest.buffer).all());
    let mut moved = Vec::new();
    for node in users.iter().filter_map(|&user| graph.node(user)) {
        // A loop is one node, and any number of copies can feed it.
        graph.builder.budget.work(node.uses().len() + node.origins.len(), 32).map_err(|_| "there is no time")?;
        moved.push(redirected(node, guest, host)?);
    }
    let is_copy = graph.compute(handover).and_then(Compute::as_copy).is_some();
    if graph.is_mutable(guest.buffer) || !is_copy {
        graph.builder.buffers[host.buffer.0].make_mutable();
    }
    if graph.is_input(guest.buffer) {
        graph.effects.moved_inputs.insert(guest.buffer, host.buffer);
    }
    for (user, node) in users.into_iter().zip(moved) {
        graph.take(user);
        if node.compute().and_then(Compute::as_copy).is_none_or(|(from, to)| from != to) {
            graph.put(user, node);
        }
    }
    Ok(())
}

/// The host changes earlier than it did, and must then stay as it is for as long as the guest is needed.
fn check_lifetimes(graph: &Graph, guest: &View, host: &View, handover: usize) -> Attempt<()> {
    let guest_users = graph.users(guest.buffer);
    let host_users = graph.users(host.buffer);
    let is_copy = graph.compute(handover).and_then(Compute::as_copy).is_some();
    let last_use = guest_users.all().last().unwrap_or(handover);
    require(guest_users.writers.last() <= Some(&handover), "it changes later")?;
    require(is_copy || last_use == handover, "it is read later")?;
    require(graph.buffer(guest.buffer).storage != Storage::Ring, "it is a ring")?;

    // The node that first writes the guest may still read the host, if it does so in place.
    let (born, first_excluded_reader) = match guest_users.writers.first() {
        Some(&writer) if graph.is_local(guest.buffer) => (writer, writer + 1),
        _ if graph.is_input(guest.buffer) && !is_copy && !graph.buffer(host.buffer).is_state() => (0, 0),
        _ => return Err("it is used elsewhere"),
    };
    let is_read = host_users.readers.range(first_excluded_reader..).next().is_some_and(|&node| node <= handover);
    require(!is_read, "its destination is still being read")?;
    // Pieces of a buffer that is written once are disjoint.
    let mut writers = host_users.writers.range(born..).take_while(|&&node| node <= last_use);
    let is_overwritten = graph.is_mutable(host.buffer) && writers.any(|&node| node != handover);
    require(!is_overwritten, "its destination is overwritten meanwhile")?;
    require(!graph.changes_state_early(host.buffer, born..handover), "a failing call would leave the state changed")
}

/// The node, using `host` wherever it used `guest`.
fn redirected(node: &Node, guest: &View, host: &View) -> Attempt<Node> {
    let uses = node.uses();
    let is_shift = guest.strides == host.strides;
    let of_guest = || uses.iter().filter(|(view, _)| view.buffer == guest.buffer);
    let touches_host = uses.iter().any(|(view, _)| view.buffer == host.buffer);
    require(of_guest().all(|(view, _)| view.dtype == guest.dtype), "it is read as another type")?;
    let is_free_to_follow =
        node.compute().is_some_and(|compute| compute.kernel.is_none()) && of_guest().all(|(_, usage)| !usage.indexed);
    require(is_shift || is_free_to_follow, "a reader needs its layout")?;

    let mut node = node.clone();
    let mut can_follow = true;
    node.visit_mut(&mut |view| {
        if view.buffer == guest.buffer {
            let moved = match is_shift {
                true => Some(view.relative_to(host)),
                false => view.translate(guest, host).filter(|moved| view.stays_vectorizable(moved)),
            };
            can_follow &= moved.map(|moved| *view = moved).is_some();
        }
    });
    require(can_follow, "a user cannot follow the layout of its destination")?;
    require(!touches_host || node.compute().is_some_and(is_order_free), "a user would overwrite what it still needs")?;
    Ok(node)
}
