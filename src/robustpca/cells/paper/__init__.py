"""The two algorithms of Pimentel-Alarcón and Nowak's "Random Consensus Robust PCA".

The paper's M is X transposed: its rows are our features, and its columns are our samples.

The supplement leaves some choices open, and assumes exact arithmetic on data in general position.
These are our choices and additions, each with its reason:

- Index sets: r shared *anchor* features and one more. A short trial, whose draws are counted, picks
  anchors of nearly the largest volume. A feature with no clean block is retried with other anchors.
  The kernel is then the identity on the anchors and one null vector elsewhere. It is well
  conditioned, and needs no d×d matrix.
- Accepting a block: About 128 other entries check it. `"exact"` refits on those that agree.
  Rounding, zeros, repeated samples and equal errors all give a bad block rank r.
- "Within the noise level": At most 2√(k − r) + 2 standard deviations for a block, and √(k − r) + 2
  for a sample. The second doubles after each 200 failed draws, up to 64 times. The estimated
  subspace adds its own error to a sample's noise.
- Lines 16–24 of Algorithm 1: The block's k − r trailing singular vectors go into A. They span the
  same space as the paper's k − r null vectors, and are orthonormal.
- Line 26: The basis minimises ‖AᵀU‖ with U fixed on the anchors, by sparse least squares. With
  noise, Aᵀ has no kernel.
- The result: `"exact"` lowers a rank that proves too high. `"blocks"` checks its fit on whole rows,
  and is `"unreliable"` if it misses them. Every block can pass and the whole still be wrong.
- Missing cells: Blocks are drawn from the known cells. The supplement has none.
- Stopping: A budget of work: a few seconds, plus a little for each feature and sample. Past it the
  verdict is `"unreliable"`, and the warning says why. The paper's loops need not end.
"""
