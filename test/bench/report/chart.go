package report

import (
	"fmt"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 760
	barsLeft   = 160
	barsWidth  = 480
	rowHeight  = 20
)

func colour(setup Setup) string {
	if setup.IsPgkeel() {
		return "#1f6fb2"
	}
	return "#8c8c8c"
}

// chart draws the faults that Patroni gets too, on one linear scale.
func (o Outages) chart() string {
	longest := o.seconds().Max()
	length := func(seconds float64) float64 { return barsWidth * seconds / longest }

	var body strings.Builder
	y := 30
	for _, fault := range ComparedFaults {
		if !slices.ContainsFunc(o, func(s Outage) bool { return s.Fault == fault }) {
			continue
		}
		y += rowHeight * 3 / 2
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y, fault)
		for _, setup := range Setups {
			seconds := o.of(setup, fault).seconds()
			if len(seconds) == 0 {
				continue
			}
			y += rowHeight
			worst := barsLeft + length(seconds.Max())
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", barsLeft-8, y, setup)
			fmt.Fprintf(&body, `<path d="M%d %dH%.1fm0 -5v10" fill="none" stroke="%s"/>`+"\n", barsLeft, y-4, worst, colour(setup))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`+"\n", barsLeft, y-11, length(seconds.Median()), colour(setup))
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%s</text>`+"\n", worst+6, y, medianAndWorst(seconds))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="15">Seconds without an acknowledged write: median (bar) / worst (line)</text>
%s</svg>
`, chartWidth, y+rowHeight, body.String())
}
