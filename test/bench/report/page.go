package report

import (
	_ "embed" // for the page's template
	"strings"
	"text/template"
)

//go:embed page.md.tmpl
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

// generated returns the files that follow from the results, by their paths in the documentation's folder.
func (r Results) generated() (map[string]string, error) {
	var page strings.Builder
	samples := r.samples()
	content := struct {
		Results
		Samples
	}{r, samples}
	if err := pageTemplate.Execute(&page, content); err != nil {
		return nil, err
	}
	files := map[string]string{pageFile: page.String()}
	if len(samples.Outages) > 0 {
		files[chartFile] = samples.Outages.chart()
	}
	return files, nil
}
