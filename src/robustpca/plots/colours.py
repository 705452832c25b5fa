"""The palette. Its hues are Okabe and Ito's, which colour-blind readers can tell apart."""

BLUE, SKY, VERMILION, ORANGE, GREEN = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73"
PINK = "#cc79a7"
INK, MUTED, RULE, WASH = "#1f2933", "#66717e", "#c3cad2", "#f0f2f5"

# From pale to deep, for a density or the size of an error.
BLUES = ("#9ccbea", BLUE, "#00304d")
REDS = ("#f7b98a", VERMILION, "#7a2e00")
ORANGES = ("#f8dfa6", ORANGE, "#8a5f00")
