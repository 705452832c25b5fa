"""The tuned numbers of `video/`, each with its evidence.

"The clips" are the labelled clips of docs/benchmarks.md. A deviation is the standard deviation of a
pixel's noise.
"""

# Sizes

# The largest frame, in pixels: 4096 × 4096, which also holds 4K video.
MAX_PIXELS = 4096 * 4096
# The fit uses this many frames, or as many as fit in so many bytes. With 48, waving trees lose
# 0.05.
SAMPLE_FRAMES, SAMPLE_BYTES = 64, 90_000_000
# The loop runs on a copy of this many pixels, or half as many in colour. Looks need fewer still.
COARSE_PIXELS, THUMBNAIL_PIXELS = 40_000, 5_000
# Values that are worked on at a time, so that they stay in the processor's cache.
BAND_VALUES = 150_000
# A pan's panorama holds this many frames, but no more than 4096 × 4096 pixels.
PANORAMA = 6
# Pixels that a frame's scores are fitted to: they fix a gain to 3% of a deviation.
PROBES, PROBES_A_COMPONENT = 1200, 120

# The loop

# Its rounds, and as many again while the rank changes. One round loses 0.05 on a panning clip.
ROUNDS = 2
# The scene must show through for this share of the time.
GLIMPSE = 0.125
# A place sways if it is masked this often in both halves of the time, if local means of this width
# keep under that share of the change, and if the change is within so many times its detail.
# Without this, 8% of a clip of nothing but trees is masked; with it, 1%.
SWAY_OFTEN, SWAY_WIDTH, SWAY_BALANCE, SWAY_DETAIL = 0.05, 4.5, 0.45, 2.0
# Its mask must flip so often for each masked frame. A restless one needs no balance if it keeps to
# that share of the picture.
SWAY_FLIPS, SWAY_TIP = 0.8, 0.04
# Pixels that are hidden around a mask, for an object's soft edge.
MARGIN = 2

# Lighting

# A frame is explained if this share of it agrees with the background. Under 0.6, dense foliage
# passes for dim light.
EXPLAINED = 0.7
# What each freer lighting, and an offset, must add to the fit of a frame, on a scale up to 1. With
# none, the gain takes a fifth of dense, faint objects, and the offset two thirds of a firing cell.
LIGHTING_COST, OFFSET_COST = 0.01, 0.1
# Draws for a frame's exact scores. At rank 5 with half covered, all fail once in 13,000 frames.
DRAWS = 300

# The first picture

# The side of a patch. Plain leaves match one another over 4 pixels, but not over 8.
PATCH = 8
# A view within this many times the distance at which a patch recurs is the same view.
SAME_VIEW = 1.5
# A patch is crowded if a typical frame is this many times further from its median, in energy.
CROWD = 2.0
# The median stands if this share of the values is within a deviation of it: 0.68 of those in which
# the scene shows. At 0.45, an object that comes back the same way loses a quarter of its contrast.
BACKING = 0.3
# A ghost's outline is this many times stronger than in the candidate, and than the edges around it.
OUTLINE, RELIEF = 2.0, 1.3
# The candidate wavers, and differs just outside the ghost, by up to these shares of the difference.
STILLNESS, SPILL = 0.15, 0.07
# A picture is a blur if the nearest frames are so many times further than the stillest waver.
BLURRED = 1.7
# Objects are of one sign if it has this many times the other's energy. Colloids start at 3, and a
# tree against the sky at 2.2. Then local means of that sign are hidden from so many deviations on.
ONE_SIDED, FAINT_HIDDEN = 2.5, 2.5
# That holds where the noise is within this many times the calmest tenth's, and so not in leaves.
CALM = 1.8

# Components

# The search for the rank stops here, or at one for every 3 frames.
HIGHEST_RANK = 16
# The share of a component that the other half of the time must predict. Colloids, firing cells and
# walkers reach 0.05 to 0.4; waving trees, rolling bands and a star's speckles 0.6 to 1.
RECURRENCE = 0.55
# A component that shows in less of the picture than this is a spot, and may be an event.
WIDE = 0.15
# The skewness of an event. Flickering specks have up to 0.55, and firing cells 1 to 3.
EVENT_SKEW = 0.65
# A quarter of a flicker's steps pass this share of its largest. Normal noise has 0.45.
RESTLESS = 0.15
# A pixel only flickers where the components explain it to this share of its spread.
FLICKER = 0.2
# Before objects are masked, it may flicker if they explain this share of its variance.
FLICKERING_SPOT = 0.3

# The light changes if its logarithm has this deviation. A component of light or time is the
# scene's if that share of the pixels follow it, each by so many standard errors.
CHANGING_LIGHT, FOLLOWING, FOLLOWED = 0.02, 0.1, 4.0
# The bright parts change alike if they do so many times more than they differ.
ALIKE = 2
# Clouds are sought in blocks of this side, and must change that share of them.
LIGHT_BLOCK, CLOUDED = 8, 0.2
# The share of their change that the detail and the next block but one must show; and the weakest
# temporal component that is kept. Clouds have 0.4 to 0.9, and leaves or objects up to 0.15.
LIGHT_LIKE, FAINTEST_CLOUD = 0.3, 0.002
# A shorter recording has no time to age. A longer one may turn once in so many sampled frames.
LONG_RECORDING, AGEING_FRAMES = 512, 4

# Noise

# A value this many deviations off is no part of the scene, as normal noise is once in 16,000.
OUTLIER = 4.0
# Swaying moves a pixel by up to this share of the detail around it, and jitter or a codec by that.
SWAY, JITTER = 0.5, 0.1
# A recording is coarsely coded if this share of it is frozen, as is noise of under half a level.
# Then that share of the picture's contrast is tolerated.
FROZEN, CODEC_JUMP = 0.5, 0.05
# Under this gain a frame may be noisier in proportion.
DIM = 0.4
# While objects are sought, a spot has at most this many times the noise of its surroundings.
HOT_SPOT = 2.0

# Photons are measured by the lone pixels at these quantiles, if the rarer is at most so many times
# the other. The least noise is the rarer over that size, if that passes the deviation. Normal
# noise has 1.8 deviations there, and scarce photons 6.
FLASH_SHARES, FLASH_TAIL, FLASH_SIZE = (0.98, 0.998), 5, 2.5

# Looks and shifts

# The most looks, and the sampled frames that one must last for.
MOST_LOOKS, LOOK_FRAMES = 6, 4
# Another look changes this share of the picture by this many times its wavering. Steady motion
# reaches 4.
LOOK_AREA, LOOK_CHANGE = 0.05, 5.0
# A camera's exposure bends the whole picture by up to this share of its range.
EXPOSURE_BEND = 0.025
# Across a cut, less than this share stays as bright: up to 0.2 between two of the clips.
CUT = 0.35
# Other light keeps the signs of the detail: 0 for an object, 1 for a perfect copy.
KEPT_DETAIL = 0.5
# The camera has moved if this share of the tiles with lasting detail fit clearly better for it, and
# that share of all. Fifteen stars give twice as many.
MOVED_TILES, FEWEST_TILES = 0.3, 0.1
# A ground is plain if it varies by less than this share of its spots' height.
PLAIN = 0.12
# Spots on it are a specimen if they travel this share of the frame, or keep less than that share of
# their pattern. Otherwise they are stars or cells, and it is the camera that drifts.
FLOW, RIGID = 0.1, 0.7
# A camera shakes if each step undoes the last by this much, in squared pixels.
SHAKE = 0.1

# The mask. These were chosen on the clips.

# A pixel's tolerance in deviations. It is lower than in a test of one pixel, since neighbours vote.
NOISE_TOLERANCE = 2.25
# Shadows and reflections pass any test against the noise. So this share of the objects' contrast is
# tolerated too, up to that share of the pixel's brightness: nothing casts a shadow on a dark field.
SHADOW_CONTRAST, SHADOW_DEPTH = 0.2, 0.3
# It is not measured where the scene is so many times a bright value.
GLARE = 10
# The objects' contrast is the size below which this share of their energy lies.
CONTRAST_ENERGY = 0.8
# Waves are tolerated too, up to this many times the slow change that is left unexplained. With
# 2.5, birds in the surf lose 0.16.
WAVES = 3.5
# A vote is a squared size in tolerances. The mean vote inside a region, and in the seed it must
# hold.
VOTE, SEED = 0.8, 3.0
# The same for faint objects, in deviations of a local mean. Normal noise seeds once in 500 million.
FAINT_EXTENT, FAINT_SEED = 4.0, 6.0
# One pixel is an object at this many deviations, or up to twice that where the noise has long
# tails.
SPIKE = 8.0
# Gaps are bridged up to this many times the root of the radius, so that small ones stay apart.
GAP = 0.5

# Live feeds

# Frames after which something still joins the background: 20 seconds of ordinary video. In a look
# that is made of one frame, it is likely to be a ghost.
PATIENCE, GHOST_PATIENCE = 600, 48
# A feed is reviewed every so many frames: a prime, which no flicker keeps time with.
REVIEW_EVERY = 7
# The frames between two refits, at first and at the most, and those that the reservoir spans.
FIRST_REFIT, LAST_REFIT, RESERVOIR_SPAN = 14, 448, 2048
# A refit takes over so many frames after it began.
REFIT_LAG = 7
# The objects of so many reviews set the tolerances; or the latest few, if they are stronger.
SIGHTINGS, LATEST_SIGHTINGS = 64, 4
# A refit takes in lasting change under this share of a bright value, where it has so many views.
FAINT_CHANGE, FEWEST_VIEWS = 0.08, 4
# The noise has grown if the median residual is this many deviations. Normal noise has 0.67.
STALE = 0.95
# No other look is tried while this share of a frame agrees with the present one.
SETTLED = 0.97
# A frame may show a new scene if less agrees, beside what objects usually cover.
EXPLAINED_WHEN_EMPTY = 0.88

# The verdict

# Objects cover too much past this share of a typical frame. At 0.7, dense foliage still scores 0.9.
COVERED = 0.75
# Slow change left unexplained, as a share of the picture's detail. Clips that score over 0.7 leave
# up to 0.25; breaking surf leaves 0.65, and a turning camera 1.
LEFTOVER = 0.4
# Objects stand clear of it at this many times its local means. Birds in the surf have 8.
CLEAR = 6.0
# Masks of over this share of the picture are marginal if half the sensitivity keeps under that
# share of them. Clips that score over 0.8 keep 0.44 to 0.87, and most under 0.5 keep 0.1 to 0.36.
NOTABLE, FIRM = 0.005, 0.4
# A specimen has so many times the energy in one sign. No more than that share may be masked.
SPECIMEN, MASKED = 40, 0.9
# Neighbours share less than this of white noise.
WHITE = 0.4
# So many frames of the fit are judged. Of a feed, one in so many is, and fades by this share each.
JUDGED_FRAMES, JUDGE_EVERY, VERDICT_MEMORY = 8, 28, 0.8

# Bad frames

# A frame is black or blank under this share of the scene's brightness or contrast.
BLANK = 0.06
# It holds only noise within this many deviations. On a plain ground it must be that dark too.
ONLY_NOISE, DARK = 1.3, 0.25
# It is unlike the scene if less agrees with the background. The clips' frames keep 0.7 or more.
UNLIKE_SCENE = 0.4
# A frame is scrambled if its mask grows at once by this share of it, and what is masked has the
# scene's own mean and spread, to within that share of the spread.
SUDDEN, SHUFFLED = 0.2, 0.3
# The share of the background's detail whose sign a frame keeps: about 0.5 for another camera.
SAME_SCENE = 0.68
# A model tells cameras apart if its own frames keep so much, which those of surf don't.
RECOGNISABLE = 0.9
