# Grouped bars, in panels one above the other.
#   Panels, Categories, Series   names
#   $Bars                        panel, category, series, value, low, high, mark
#   XLabel, YLabel
#   Floor                        optional: the height of a reference line
# A mark other than 0 stands for a word in place of the bar.
array Marks[3] = ["REJECTED", "skipped", "not measured"]

Right = exists("Floor") ? 90 : 30
Slot = real(Width - Left - Right) / |Categories|
Bar = min(0.8 / |Series|, 90 / Slot)
x(category, series) = category + (series - (|Series| + 1) / 2.0) * Bar
digits(v) = v >= 100 ? sprintf("%.0f", v) : v >= 10 ? sprintf("%.1f", v) : sprintf("%.2f", v)

# Labels turn when they would touch their neighbours.
Longest = 0
do for [i = 1:|Categories|] { Longest = max(Longest, strlen(Categories[i])) }
Slanted = 7.2 * Longest > Slot
Upright = Bar * Slot < 30
NamesHeight = Slanted ? 16 + 4.6 * Longest : 22

Columns = min(|Series|, 4)
LegendHeight = 20 * ceil(real(|Series|) / Columns) + 6
PlotHeight = |Panels| == 1 ? 340 : 230
PanelHeight = 30 + PlotHeight + NamesHeight + 26
Height = ceil(Header + LegendHeight + |Panels| * PanelHeight + 6)

array Tallest[|Panels|]
do for [p = 1:|Panels|] {
    Top = exists("Floor") ? Floor : 1e-9
    stats $Bars using (Top = $1 == p && $7 == 0 ? max($6, Top) : Top) nooutput
    Tallest[p] = Top
}

eval Begin
set rmargin at screen across(Width - Right)
set xrange [0.5:|Categories| + 0.5]
unset xtics
set style fill solid noborder
set key at screen across(Left - 8), down(Header) left top Left reverse samplen 1.5 \
    maxrows ceil(real(|Series|) / Columns)

set multiplot
do for [p = 1:|Panels|] {
    Y = Header + LegendHeight + (p - 1) * PanelHeight + 30
    set tmargin at screen down(Y)
    set bmargin at screen down(Y + PlotHeight)
    set yrange [0:Tallest[p] * (Upright ? 1.2 : 1.12)]
    set label Panels[p] at screen across(Left), down(Y - 14) font ",13" textcolor rgb Ink
    eval ShowYLabel
    set label XLabel at graph 0.5, screen down(Y + PlotHeight + NamesHeight + 12) center
    do for [i = 1:|Categories|] {
        if (Slanted) {
            set label Categories[i] at i, screen down(Y + PlotHeight + 10) right rotate by 40
        } else {
            set label Categories[i] at i, screen down(Y + PlotHeight + 13) center
        }
    }
    if (exists("Floor")) {
        set arrow from graph 0, first Floor to graph 1, first Floor nohead back dashtype 2 linecolor rgb Ink
        set label sprintf("floor = %.1f", Floor) at graph 1, first Floor offset 0.5, 0 font ",11"
    }

    bar_x(category, series) = column(1) == p && column(7) == 0 ? x(category, series) : NaN
    mark_x(mark) = column(1) == p && column(7) == mark ? x(column(2), column(3)) : NaN
    Turn = Upright ? "left rotate by 90 offset 0, 0.3" : "center offset 0, 0.6"
    eval 'plot for [s = 1:|Series|] $Bars using ($3 == s ? bar_x($2, $3) : NaN):4:(0.92 * Bar)' \
        . ' with boxes linecolor rgb colour(s) title Series[s],' \
        . ' $Bars using ($5 < $6 ? bar_x($2, $3) : NaN):5:(0):($6 - $5)' \
        . ' with vectors arrowstyle 1 notitle,' \
        . ' $Bars using (bar_x($2, $3)):6:(digits($4)) with labels ' . Turn \
        . ' font ",10" textcolor rgb Ink notitle,' \
        . ' for [m = 1:|Marks|] $Bars using (mark_x(m)):(0):(Marks[m]) with labels left rotate by 90' \
        . ' offset 0, 0.3 font ",11" textcolor rgb (m == 1 ? Alarm : Faint) notitle'
    unset label
    unset key
}
unset multiplot
