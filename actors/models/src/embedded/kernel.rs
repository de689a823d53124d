//! The inner loop of both models: 8-bit weights times 32-bit activations.
//!
//! The weights are widened in registers, so memory holds a quarter of the floats and a prompt needs no unpacked copy.
//! On x86-64 the widest instruction set is chosen at run time, so a build needs no flags.

/// Outputs computed side by side. A panel is the weights of this many outputs.
pub(super) const LANES: usize = 16;
/// Inputs that share a scale, as in the usual Q8_0 format.
pub(super) const GROUP: usize = 32;
/// Rows of activations that are multiplied in one pass over a panel.
pub(super) const TILE: usize = 8;
/// Rows whose sums fit at once in registers narrower than AVX-512's.
const HELD: usize = 4;

/// The weights from `GROUP` inputs to `LANES` outputs.
pub(super) struct Block {
    pub(super) scales: [f32; LANES],
    pub(super) weights: [[i8; LANES]; GROUP],
}

/// Multiplies `ROWS` rows of activations, stored input by input, with one panel.
pub(super) fn multiply<const ROWS: usize>(panel: &[Block], inputs: &[[f32; ROWS]]) -> [[f32; LANES]; ROWS] {
    #[cfg(target_arch = "x86_64")]
    if let Some(totals) = x86::with_avx512(panel, inputs).or_else(|| x86::with_avx2(panel, inputs)) {
        return totals;
    }
    portable(panel, inputs)
}

fn portable<const ROWS: usize>(panel: &[Block], inputs: &[[f32; ROWS]]) -> [[f32; LANES]; ROWS] {
    let mut totals = [[0.0; LANES]; ROWS];
    for (block, inputs) in panel.iter().zip(inputs.as_chunks::<GROUP>().0) {
        for first in (0..ROWS).step_by(HELD) {
            let mut sums = [[0.0; LANES]; HELD];
            for (weights, inputs) in block.weights.iter().zip(inputs) {
                let weights = weights.map(f32::from);
                for (sum, &input) in sums.iter_mut().zip(&inputs[first..]) {
                    add_product(sum, &weights, &[input; LANES]);
                }
            }
            for (total, sum) in totals[first..].iter_mut().zip(&sums) {
                add_product(total, sum, &block.scales);
            }
        }
    }
    totals
}

#[inline(always)]
fn add_product(sum: &mut [f32; LANES], a: &[f32; LANES], b: &[f32; LANES]) {
    for lane in 0..LANES {
        // Only 64-bit Arm always has a fused multiply-add. Elsewhere it would be a slow library call.
        sum[lane] = match cfg!(target_arch = "aarch64") {
            true => a[lane].mul_add(b[lane], sum[lane]),
            false => a[lane] * b[lane] + sum[lane],
        };
    }
}

/// No pointer is used here. The unsafe code calls functions whose instructions were just detected, and converts
/// between arrays and vectors of the same size, for which every bit pattern is valid.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Block, GROUP, HELD, LANES};

    pub(super) fn with_avx512<const R: usize>(panel: &[Block], inputs: &[[f32; R]]) -> Option<[[f32; LANES]; R]> {
        is_x86_feature_detected!("avx512f").then(|| unsafe { avx512(panel, inputs) })
    }

    pub(super) fn with_avx2<const R: usize>(panel: &[Block], inputs: &[[f32; R]]) -> Option<[[f32; LANES]; R]> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then(|| unsafe { avx2(panel, inputs) })
    }

    #[target_feature(enable = "avx512f")]
    fn avx512<const R: usize>(panel: &[Block], inputs: &[[f32; R]]) -> [[f32; LANES]; R] {
        let mut totals = [_mm512_setzero_ps(); R];
        for (block, inputs) in panel.iter().zip(inputs.as_chunks::<GROUP>().0) {
            let mut sums = [_mm512_setzero_ps(); R];
            for (&weights, inputs) in block.weights.iter().zip(inputs) {
                let weights = unsafe { transmute::<[i8; LANES], __m128i>(weights) };
                let weights = _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(weights));
                for row in 0..R {
                    sums[row] = _mm512_fmadd_ps(weights, _mm512_set1_ps(inputs[row]), sums[row]);
                }
            }
            let scales = unsafe { transmute::<[f32; LANES], __m512>(block.scales) };
            for row in 0..R {
                totals[row] = _mm512_fmadd_ps(sums[row], scales, totals[row]);
            }
        }
        totals.map(|total| unsafe { transmute::<__m512, [f32; LANES]>(total) })
    }

    #[target_feature(enable = "avx2,fma")]
    fn avx2<const R: usize>(panel: &[Block], inputs: &[[f32; R]]) -> [[f32; LANES]; R] {
        let mut totals = [[_mm256_setzero_ps(); 2]; R];
        for (block, inputs) in panel.iter().zip(inputs.as_chunks::<GROUP>().0) {
            let scales = unsafe { transmute::<[f32; LANES], [__m256; 2]>(block.scales) };
            for first in (0..R).step_by(HELD) {
                let mut sums = [[_mm256_setzero_ps(); 2]; HELD];
                for (&weights, inputs) in block.weights.iter().zip(inputs) {
                    let [low, high] = unsafe { transmute::<[i8; LANES], [i64; 2]>(weights) };
                    let low = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(low)));
                    let high = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(high)));
                    for (sum, &input) in sums.iter_mut().zip(&inputs[first..]) {
                        let input = _mm256_set1_ps(input);
                        *sum = [_mm256_fmadd_ps(low, input, sum[0]), _mm256_fmadd_ps(high, input, sum[1])];
                    }
                }
                for (total, sum) in totals[first..].iter_mut().zip(sums) {
                    total[0] = _mm256_fmadd_ps(sum[0], scales[0], total[0]);
                    total[1] = _mm256_fmadd_ps(sum[1], scales[1], total[1]);
                }
            }
        }
        totals.map(|total| unsafe { transmute::<[__m256; 2], [f32; LANES]>(total) })
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    /// Small whole numbers and scales in halves keep every sum exact, in any order.
    fn check<const ROWS: usize>() {
        let panel: Vec<Block> = (0..3)
            .map(|block| Block {
                scales: from_fn(|lane| (lane + block) as f32 / 2.0),
                weights: from_fn(|input| from_fn(|lane| (input * 37 + lane * 11 + block * 5) as i8)),
            })
            .collect();
        let inputs: Vec<[f32; ROWS]> =
            (0..3 * GROUP).map(|input| from_fn(|row| ((input * 7 + row * 3) % 13) as f32 - 6.0)).collect();
        let expected: [[f32; LANES]; ROWS] = from_fn(|row| {
            from_fn(|lane| {
                let weight = |i: usize| f32::from(panel[i / GROUP].weights[i % GROUP][lane]);
                (0..inputs.len()).map(|i| weight(i) * panel[i / GROUP].scales[lane] * inputs[i][row]).sum()
            })
        });
        assert_eq!(portable(&panel, &inputs), expected);
        #[cfg(target_arch = "x86_64")]
        for totals in [x86::with_avx2(&panel, &inputs), x86::with_avx512(&panel, &inputs)].into_iter().flatten() {
            assert_eq!(totals, expected);
        }
    }

    #[test]
    fn every_instruction_set_gives_the_plain_product() {
        check::<1>();
        check::<TILE>();
    }
}
