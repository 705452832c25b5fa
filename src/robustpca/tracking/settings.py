"""The tuned numbers of `tracking/`."""

# Peaks are sought after a blur of this share of the objects' radius.
PEAK_BLUR = 0.3
# Two peaks are two objects if the valley between them falls under this share of the lower one:
# in a smooth region, and in one with texture.
VALLEY = 0.85, 0.3
# A region has texture if its dents hold this share of its mass. Its foot, under that share of its
# height, doesn't count: a lower one keeps more people whole, but also more pairs of bright spots.
TEXTURE, FOOT = 0.013, 0.62
# A centre is weighted by this power of the foreground. At 1, a colloid's neighbours pull it about.
CENTRE_POWER = 3
# Tracks are sought within so many radii, in a crowd and alone, plus so many usual errors.
REACH_RADII, REACH_ERRORS = (0.5, 2.0), 2.5
# Those radii span this share of the way to the next track, and a turn adds that of the speed.
SPACING, TURN = 0.25, 0.25
# A link across the usual reach costs 1, as does this change of log mass. Each missed frame adds to
# a link's cost, and missing one more costs that much beyond the farthest link.
MASS_CHANGE, WAITING_COST, MISSING_COST = 4.0, 0.02, 0.2
# No object's area changes so many times from one frame to the next.
GROWTH = 8
# A dash spans up to so many radii, and changes the log mass by at most that.
DASH_RADII, DASH_MASS = 15.0, 0.7
# The share of what is known of the objects' motion that lasts from one frame to the next.
MOTION_MEMORY = 0.98
# A new track starts with the median velocity of so many around it.
FLOW_TRACKS = 7
# The weight of the last step in a track's velocity.
VELOCITY_GAIN = 0.3
# Frames that a track may be missed for, and may lie behind another or pass over bad frames.
MISSED_FRAMES, HIDDEN_FRAMES = 5, 25
# Only a track that once lay this many times two radii from all others may share a region.
APART = 1.1
# Two tracks share a region if it is larger than one of them by this share of the other, and at most
# so many times both.
SHOWING, ROOM = 0.25, 2.0
# What appears within so many radii of an object of this many times its mass is a part, like a tail.
FRAGMENT, FRAGMENT_RADII = 8.0, 3.0
# The fit of overlapping objects: its rounds, and the weight of where soft spots were expected.
OVERLAP_ROUNDS, OVERLAP_PRIOR = 5, 0.4

# An object's light is summed this share of its width beyond its box, up to so many pixels.
SKIRT, WIDEST_SKIRT = 0.3, 5

# The review of a whole recording

# A track is a part of others if it spends this share of its time within that share of their summed
# lengths, and has under so much of their area.
ATTACHED, PART_REACH, PART_AREA = 0.7, 0.5, 0.6
# Speed and mass are taken over so many frames at the end of a track.
STEADY_FRAMES = 5
# Only tracks of so many frames are joined, up to this cost: 1 for each length off course, for the
# longest wait, and for 7 times the mass.
FEWEST_SIGHTINGS, JOIN_COST = 3, 2.0
# A track travels if it covers so many of its lengths, and is seen in this share of the frames.
TRAVEL, SEEN_SHARE = 3.0, 0.7
# A speck, of up to so many pixels, stands only if it travels, and steps or turns by under so many.
SPECK, SPECK_STEP = 3, 3
# A track that stays in place is a star's flicker if its noise is so many times the usual.
FLICKERING = 30
# Otherwise it needs this share of the typical track's area or mass; and that share of its frames,
# or so many.
SMALLEST, BRIEFEST, LASTING = 0.15, 0.2, 15
# A track of under three frames is noise unless a mean pixel has so many deviations.
FLASH = 8
# Daughters lie within so many of their lengths, and each has half of the mass, to within this.
DAUGHTERS_APART, HALVING = 2.0, 0.18

# A step is jitter up to so many of its deviations, or up to that share of the object's width.
JITTER, WOBBLE = 6.0, 0.1
