//! The selection step of `TFLite_Detection_PostProcess`. The compiler decodes the boxes and gathers the results.

use super::suppression::{REMOVED, best, overlap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// The number of scores for each box. Boxes suppress each other within one class only.
    pub classes: usize,
    pub max_per_class: usize,
    pub min_score: f32,
    pub max_overlap: f32,
}

/// Fills `chosen` with positions in `scores`, best first, and then with -1. `remaining` is scratch space for one class.
pub fn detect(options: Detection, boxes: &[f32], scores: &[f32], chosen: &mut [i32], remaining: &mut [f32]) {
    let (boxes, _) = boxes.as_chunks();
    chosen.fill(-1);
    for class in 0..options.classes {
        for (slot, scores_of_box) in remaining.iter_mut().zip(scores.chunks_exact(options.classes)) {
            let score = scores_of_box[class];
            *slot = if score >= options.min_score { score } else { REMOVED };
        }
        for _ in 0..options.max_per_class {
            let Some(best_box) = best(remaining) else { break };
            let is_free_or_worse = |&other: &i32| other < 0 || scores[other as usize] < remaining[best_box];
            let Some(rank) = chosen.iter().position(is_free_or_worse) else { break };
            chosen[rank..].rotate_right(1);
            chosen[rank] = (best_box * options.classes + class) as i32;
            remaining[best_box] = REMOVED;
            for (score, &other) in remaining.iter_mut().zip(boxes) {
                if *score > REMOVED && overlap(boxes[best_box], other) > options.max_overlap {
                    *score = REMOVED;
                }
            }
        }
    }
}
