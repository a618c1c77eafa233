//! Non-maximum suppression.

/// `[top, left, bottom, right]`
type Corners = [f32; 4];

/// The score of a box that is out of the running.
pub(super) const REMOVED: f32 = f32::NEG_INFINITY;

fn area([top, left, bottom, right]: Corners) -> f32 {
    (bottom - top) * (right - left)
}

/// The same box, from any two opposite corners.
fn upright([y0, x0, y1, x1]: Corners) -> Corners {
    [y0.min(y1), x0.min(x1), y0.max(y1), x0.max(x1)]
}

/// The intersection over the union of two boxes; zero if either is empty.
pub(super) fn overlap(first: Corners, second: Corners) -> f32 {
    if area(first) <= 0.0 || area(second) <= 0.0 {
        return 0.0;
    }
    let [top, left, bottom, right] = first;
    let [other_top, other_left, other_bottom, other_right] = second;
    let shared_height = (bottom.min(other_bottom) - top.max(other_top)).max(0.0);
    let shared_width = (right.min(other_right) - left.max(other_left)).max(0.0);
    let shared = shared_height * shared_width;
    shared / (area(first) + area(second) - shared)
}

/// The position of the first of the largest scores, unless all are removed or NaN.
pub(super) fn best(scores: &[f32]) -> Option<usize> {
    let largest = scores.iter().fold(REMOVED, |largest, &score| if score > largest { score } else { largest });
    scores.iter().position(|&score| score == largest).filter(|_| largest > REMOVED)
}

/// Selects boxes by falling score. A selected box removes those that overlap it by `max_overlap` or more, and with
/// a positive `sigma` lowers the scores of the others. `limits` is `[max_overlap, min_score, sigma]`.
pub fn non_max_suppression(
    boxes: &[f32],
    scores: &[f32],
    limits: &[f32],
    selected: &mut [i32],
    selected_scores: &mut [f32],
    count: &mut [i32],
    remaining: &mut [f32],
) {
    let &[max_overlap, min_score, sigma] = limits else { return };
    let (boxes, _) = boxes.as_chunks();
    selected.fill(0);
    selected_scores.fill(0.0);
    remaining.copy_from_slice(scores);
    count[0] = 0;
    for (slot, slot_score) in selected.iter_mut().zip(selected_scores) {
        let Some(chosen) = best(remaining).filter(|&chosen| remaining[chosen] > min_score) else { break };
        *slot = chosen as i32;
        *slot_score = remaining[chosen];
        count[0] += 1;
        remaining[chosen] = REMOVED;
        for (score, &other) in remaining.iter_mut().zip(boxes).filter(|(score, _)| **score > min_score) {
            let overlap = overlap(upright(other), upright(boxes[chosen]));
            if overlap >= max_overlap {
                *score = REMOVED;
            } else if sigma > 0.0 {
                *score *= libm::expf(-0.5 / sigma * overlap * overlap);
            }
        }
    }
}
