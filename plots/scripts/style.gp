# What every plot shares. It runs after the variables and before the plot's own script.
#   Title   the heading
#   Notes   lines under it

set encoding utf8
min(a, b) = a < b ? a : b
max(a, b) = a > b ? a : b

# Five of Okabe and Ito's colours for colour-blind readers, then two dark ones. Red means rejected.
array Colours[7] = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#555555", "#882255"]
colour(i) = Colours[(i - 1) % |Colours| + 1]
Ink = "#222222"
Faint = "#666666"
Alarm = "#D55E00"

# Lengths are pixels, from the top left. A script sets Height, then evaluates Begin.
Width = 960
Left = 90
Header = 46 + 17 * |Notes|
across(x) = real(x) / Width
down(y) = 1 - real(y) / Height
Begin = 'set terminal svg size Width, Height dynamic noenhanced font "sans-serif,12" background "white";' \
    . 'set label 1 Title at screen across(Left), down(22) font ",18" textcolor rgb Ink;' \
    . 'set for [i = 1:|Notes|] label 1 + i Notes[i] at screen across(Left), down(28 + 17 * i)' \
    . ' font ",11" textcolor rgb Faint'

# gnuplot's own `ylabel` leaves the page when the numbers on the axis are long.
ShowYLabel = 'set label YLabel at screen across(18), graph 0.5 center rotate by 90'

# One plot, with the legend to its right.
BeginWithLegend = 'Height = Header + max(460, 20 * |Series| + 130); eval Begin; eval ShowYLabel;' \
    . 'set tmargin at screen down(Header + 10); set bmargin at screen down(Height - 60);' \
    . 'set rmargin at screen across(Width - 250);' \
    . 'set key at screen across(Width - 245), down(Header + 10) left top Left reverse samplen 2 font ",11"'

set lmargin at screen across(Left)
# Whiskers are arrows with flat heads: gnuplot's error bars blank out a disc around their centre.
set style arrow 1 heads size screen across(3), 90 fixed linecolor rgb Ink
set border 3 linecolor rgb Faint
set tics nomirror out scale 0.5 textcolor rgb Ink
set grid ytics linetype 1 linecolor rgb "#E4E4E4"
