"""What each command writes, as its `--help` tells it. A line of \\b keeps the layout."""

_ROWS = """
`row` counts the rows of data from 1. A label whose name is taken becomes `row (2)`. Text is UTF-8
with decimal points, and what a spreadsheet would run, such as =1+1, gets a leading apostrophe.
"""

VIDEO = """\b
Files in DIR:
  report.html   The findings, the tracks, and a player of the layers.
  tracks.csv    A row for each track, as from Layers.tracks.
  objects.csv   Each object in each frame, as from Layers.objects.
  frames.csv    frame, time, count, masked_share, shift_y, shift_x, bad.
  background.*, foreground.*, mask.*
                The layers.
  labels.tif    Each object's particle + 1, and 0 for none. Not of a pipe.
  picture.*, noise_map.*
                The empty scene, and each pixel's noise.
  model.rpca    The fit, for --model and robustpca.load.
  summary.json  input, settings; frames, height, width, colour, depth,
                frame_rate; rank, noise, verdict, cause; tracks,
                length_unit, time_unit, bad_frames, largest_shift,
                mask_fraction; finding, details, warnings, files.

The tables count the input's frames and pixels, whatever --frames and --shrink say. Only tracks.csv
is in the units of --pixel-size.
"""

MATRIX = f"""\b
Files in DIR:
  report.html    The findings, with their plots.
  repaired.*     The input's header, labels and order, with the bad and the
                 missing cells replaced.
  low_rank.*, sparse.*
                 The two parts, in the same form.
  anomalies.csv  The bad cells, worst first, up to a million: row, the
                 labels, column, value, expected, score.
  episodes.csv   Of a log: the columns of Decomposition.episodes, with
                 first_row and last_row.
  summary.json   The finding and its details, the verdict and its cause, the
                 rank, noise and period, the outlying rows, how the file was
                 read, and the settings.
{_ROWS}"""

TABLE = f"""\b
Files in DIR:
  report.html   The findings, with their plots.
  rows.csv      row, the labels, the columns of RobustPCA.diagnose, and the
                scores PC1, PC2, ...
  loadings.csv  column, and its loading on each component.
  model.rpca    The fit, for --model and robustpca.load.
  summary.json  The finding and its details, outlier_rows,
                clear_outlier_rows (worst first), the sizes of the groups,
                the variances, the advice, how the file was read, and the
                settings.

--model matches columns by name, in any order or letter case, or by position if there are no names.
{_ROWS}"""

MONITOR = """\b
Files in DIR:
  report.html   The control chart, the episodes, and the traces of the
                sensors to blame.
  episodes.csv  Each episode, with its first sensor's value and expected
                value. It is an upset if chance seldom gives as much.
  scores.csv    Each watched row's score, limit, alarm and blame.
  alarms.csv    Of a pipe: a line as each episode starts.
  model.rpca    The monitor, for --model and robustpca.load.
  summary.json  The findings and the settings.

In --good, both ends count, and a last day counts whole. Give a time's offset if the file has one,
and write the values of a time axis in numbers as 0.0..120.0.

A pipe needs a column for each sensor, and --good in rows. What cannot be read in it counts as
missing. Its episodes have no expected values, and its report shows the last 20,000 rows.
"""
