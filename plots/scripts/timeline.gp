# Live heap against time, a line for each policy.
#   Series     names
#   $Samples   series, milliseconds, live bytes over the floor, and 1 on a series' last sample
# A dot ends each line, since policies of equal size lie on top of each other.

stats $Samples using 2:3 nooutput

YLabel = "Live heap / floor (lower is better)"
eval BeginWithLegend
set xrange [0:max(STATS_max_x, 1e-3) * 1.03]
set yrange [0:max(STATS_max_y, 1) * 1.08]
set xlabel "Time since the load began (ms)"

plot 1 dashtype 2 linecolor rgb Ink title "floor = 1.0 (dense f32)", \
    for [s = 1:|Series|] $Samples using ($1 == s ? $2 : NaN):3 with lines linewidth 2 \
        dashtype 1 + (s - 1) / |Colours| linecolor rgb colour(s) title Series[s], \
    for [s = 1:|Series|] $Samples using ($1 == s && $4 == 1 ? $2 : NaN):3 with points pointtype 7 \
        linecolor rgb colour(s) notitle
