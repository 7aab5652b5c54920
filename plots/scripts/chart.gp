# Draws any chart, from the data of plots/canvas*.c. Pixels count from the top left.
#   Width, Height     pixels
#   $Frames           panel; left, top, right and bottom in pixels; the ranges of x and y; whether x
#                     and y are logarithmic; and its axes: 0 (both), 1 (y), 2 (x) or 3 (none)
# In a panel's own units, after the panel's number:
#   $Lines, $Guides   x, y, colour; a row of panel 0 parts two lines
#   $Whiskers         x, y, dx, dy, colour
#   $Points           x, y, 1 (filled), 2 (hollow) or 3 (a ring), colour
#   $Bars             length, y, 1 (filled) or 2 (hollow), colour
# In pixels:
#   $Strokes          1, x, y, dx, dy
#   $Places           for each of Texts: x, y, 1 (left), 2 (centre) or 3 (right), font, colour

set encoding utf8
set terminal svg size Width, Height dynamic noenhanced font "sans-serif,10.5" background "white"
array Fonts[4] = ["sans-serif,10.5", "sans-serif,11.5", "sans-serif Bold,12", "sans-serif Bold,16"]
Ink = "#222222"
Faint = "#888888"

set key noautotitle
unset key
set tics nomirror out scale 0.5, 0 textcolor rgb Ink
x(wanted) = wanted ? column(2) : NaN

set multiplot
do for [p = 1:|$Frames| - 1] {
    frame(i) = real(word($Frames[p], i))
    Panel = frame(1)
    Axes = int(frame(12))
    set lmargin at screen frame(2) / Width
    set tmargin at screen 1 - frame(3) / Height
    set rmargin at screen frame(4) / Width
    set bmargin at screen 1 - frame(5) / Height
    unset logscale
    set xrange [frame(6):frame(7)]
    set yrange [frame(8):frame(9)]
    set border (Axes < 2 ? 3 : Axes == 2) linecolor rgb Faint
    set grid ytics linetype 1 linecolor rgb "#E8E8E8"
    if (frame(10)) { set logscale x }
    if (Axes % 2) { unset xtics } else { set xtics autofreq nomirror out offset 0, 0.3 }
    if (frame(11)) {
        set logscale y
        set ytics nomirror out ("1" 1)
        set for [e = -2:6] for [d in "1 2 5"] ytics add (sprintf("%g", d * 10.0**e) d * 10.0**e)
    } else {
        Decade = 10.0**floor(log10(frame(9) / 2.5))
        set ytics nomirror out Decade * (frame(9) > 12 * Decade ? 5 : frame(9) > 6 * Decade ? 2 : 1)
    }
    if (Axes > 1) { unset ytics }
    plot for [k = 1:2] $Bars using (x($1 == Panel && $4 == k)):3:(0):2:($3 - 5.5):($3 + 5.5):5 \
            with boxxyerror fillstyle solid (k == 1 ? 0.85 : 0.15) linecolor rgb variable, \
        $Guides using (x($1 == Panel)):3:4 with lines dashtype 2 linecolor rgb variable, \
        $Lines using (x($1 == Panel)):3:4 with lines linewidth 2 linecolor rgb variable, \
        $Whiskers using (x($1 == Panel)):3:4:5:6 with vectors nohead linecolor rgb variable, \
        $Points using (x($1 == Panel && $4 == 1)):3:5 with points pointtype 7 pointsize 0.8 \
            linecolor rgb variable, \
        $Points using (x($1 == Panel && $4 == 2)):3 with points pointtype 7 pointsize 0.8 \
            linecolor rgb "white", \
        for [k = 2:3] $Points using (x($1 == Panel && $4 == k)):3:5 with points pointtype 6 \
            pointsize k - 1.15 linewidth 1.4 linecolor rgb variable
}

# The last plot covers the whole picture, and counts in pixels.
unset logscale
unset border
unset tics
unset grid
set margins 0, 0, 0, 0
set xrange [0:Width]
set yrange [Height:0]
# `with labels` would parse a text for quotes. Falling tags keep each `set label` quick.
do for [i = |Texts|:1:-1] {
    place(k) = real(word($Places[i], k))
    set label i Texts[i] at place(1), place(2) front font Fonts[place(4)] textcolor rgb int(place(5))
    if (place(3) == 2) { set label i center }
    if (place(3) == 3) { set label i right }
}
plot $Strokes using (x($1 == 1)):3:4:5 with vectors nohead linewidth 0.7 linecolor rgb Faint
unset multiplot
