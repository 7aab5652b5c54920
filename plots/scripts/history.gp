# Peak heap against commit, a line for each policy.
#   Series, Categories   names of the policies and of the commits
#   $Points              series, category, peak over the floor, and 1 if it was rejected
#   Shown                the most commits whose names fit on the axis

# Each policy's highest run of each commit. -1 is no run, and -2 a rejected one.
Count = |Categories|
array Highest[|Series| * Count]
do for [i = 1:|Highest|] { Highest[i] = -1 }
slot(series, category) = int((series - 1) * Count + category)
stats $Points using (i = slot($1, $2), \
    Highest[i] = $4 == 1 || Highest[i] == -2 ? -2 : max(Highest[i], $3), $3) nooutput
height(series, category) = Highest[slot(series, category)] < 0 ? NaN : Highest[slot(series, category)]

YLabel = "Peak heap / floor (lower is better)"
eval BeginWithLegend
set bmargin at screen down(Height - 140)
set xrange [0.5:Count + 0.5]
set yrange [0:max(STATS_max, 1) * 1.1]
unset xtics
Step = ceil(real(Count) / Shown)
set for [c = 1:Count:Step] label Categories[c] at c, screen down(Height - 132) right rotate by 90 font ",11"

# Policies of equal size lie on top of each other, so earlier ones are drawn larger.
size(series) = 0.5 + 0.9 * (|Series| - series) / |Series|
plot 1 dashtype 2 linecolor rgb Ink title "floor = 1.0 (dense f32)", \
    for [s = 1:|Series|] Categories using 1:(height(s, $1)) with lines linewidth 2 \
        dashtype 1 + (s - 1) / |Colours| linecolor rgb colour(s) title Series[s], \
    for [s = 1:|Series|] $Points using ($1 == s && $4 == 0 ? $2 : NaN):3 with points pointtype 7 \
        pointsize size(s) linecolor rgb colour(s) notitle, \
    $Points using ($4 == 1 ? $2 : NaN):(0):("REJECTED") with labels left rotate by 90 offset 0, 0.3 \
        font ",11" textcolor rgb Alarm notitle
