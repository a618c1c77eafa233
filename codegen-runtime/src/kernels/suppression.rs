//! Non-maximum suppression.

/// `[top, left, bottom, right]`
type Corners = [f32; 4];

/// The score of a box that is out of the running.
pub(super) const REMOVED: f32 = f32::NEG_INFINITY;

/// One instruction, which `f32::min` is not.
fn lesser(a: f32, b: f32) -> f32 {
    if b < a { b } else { a }
}

fn greater(a: f32, b: f32) -> f32 {
    if a < b { b } else { a }
}

fn area([top, left, bottom, right]: Corners) -> f32 {
    (bottom - top) * (right - left)
}

/// The same box, from any two opposite corners.
fn upright([y0, x0, y1, x1]: Corners) -> Corners {
    [lesser(y0, y1), lesser(x0, x1), greater(y0, y1), greater(x0, x1)]
}

/// The intersection over the union of two boxes; zero if either is empty.
pub(super) fn overlap(first: Corners, second: Corners) -> f32 {
    if area(first) <= 0.0 || area(second) <= 0.0 {
        return 0.0;
    }
    let [top, left, bottom, right] = first;
    let [other_top, other_left, other_bottom, other_right] = second;
    let shared_height = greater(lesser(bottom, other_bottom) - greater(top, other_top), 0.0);
    let shared_width = greater(lesser(right, other_right) - greater(left, other_left), 0.0);
    let shared = shared_height * shared_width;
    shared / (area(first) + area(second) - shared)
}

/// The position of the first of the largest scores, unless all are removed or NaN.
pub(super) fn best(scores: &[f32]) -> Option<usize> {
    let largest = scores.iter().fold(REMOVED, |largest, &score| if score > largest { score } else { largest });
    scores.iter().position(|&score| score == largest).filter(|_| largest > REMOVED)
}

/// A box that is still in the running, as its score and the bits of its position.
type Candidate = [f32; 2];

/// Of equal scores, the earlier box comes first.
fn precedes([score, position]: Candidate, [other_score, other_position]: Candidate) -> bool {
    score > other_score || score == other_score && position.to_bits() < other_position.to_bits()
}

/// Moves the candidate at `place` down a heap, until it precedes those below it.
fn sink(heap: &mut [Candidate], mut place: usize) {
    while let Some(&left) = heap.get(2 * place + 1) {
        let child = 2 * place + 1 + usize::from(heap.get(2 * place + 2).is_some_and(|&right| precedes(right, left)));
        if !precedes(heap[child], heap[place]) {
            break;
        }
        heap.swap(place, child);
        place = child;
    }
}

/// A heap of the boxes whose scores pass `min_score`, at the start of `scratch`.
fn candidates<'a>(scores: &[f32], min_score: f32, scratch: &'a mut [Candidate]) -> &'a mut [Candidate] {
    let mut count = 0;
    for (position, &score) in (0..).zip(scores).filter(|(_, score)| **score > min_score) {
        scratch[count] = [score, f32::from_bits(position)];
        count += 1;
    }
    let heap = &mut scratch[..count];
    (0..count / 2).rev().for_each(|place| sink(heap, place));
    heap
}

/// Selects boxes by falling score. A selected box removes those that overlap it by `max_overlap` or more, and with
/// a positive `sigma` lowers the scores of the others. `limits` is `[max_overlap, min_score, sigma]`.
/// `scratch` has two elements for each box.
pub fn non_max_suppression(
    boxes: &[f32],
    scores: &[f32],
    limits: &[f32],
    selected: &mut [i32],
    selected_scores: &mut [f32],
    count: &mut [i32],
    scratch: &mut [f32],
) {
    let &[max_overlap, min_score, sigma] = limits else { return };
    let (boxes, _) = boxes.as_chunks();
    selected.fill(0);
    selected_scores.fill(0.0);
    let mut heap = candidates(scores, min_score, scratch.as_chunks_mut().0);
    let mut found = 0;
    // Only the first candidate is compared with the selected boxes, so most never are.
    while let Some(&[last_score, position]) = heap.first().filter(|_| found < selected.len()) {
        let position = position.to_bits() as usize;
        let corners = upright(boxes[position]);
        let lowered = |score: f32, &other: &i32| match overlap(corners, upright(boxes[other as usize])) {
            overlap if overlap >= max_overlap => None,
            overlap if sigma > 0.0 && overlap != 0.0 => Some(score * libm::expf(-0.5 / sigma * overlap * overlap)),
            _ => Some(score),
        };
        let score = selected[..found].iter().try_fold(scores[position], lowered).filter(|&score| score > min_score);
        if score == Some(last_score) {
            selected[found] = position as i32;
            selected_scores[found] = last_score;
            found += 1;
        }
        if let Some(score) = score.filter(|&score| score != last_score) {
            heap[0][0] = score;
        } else {
            let last = heap.len() - 1;
            heap.swap(0, last);
            heap = &mut heap[..last];
        }
        sink(heap, 0);
    }
    count[0] = found as i32;
}
