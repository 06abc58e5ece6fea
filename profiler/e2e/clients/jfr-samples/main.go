// Command jfr-samples reads a JFR upload with the library that the Pyroscope server uses.
//
// Its arguments are the recording, the labels and the rate. It prints a JSON object for each value of each sample.
package main

import (
	"encoding/json"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/grafana/jfr-parser/pprof"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	labels := new(pprof.LabelsSnapshot)
	check(labels.UnmarshalVT(must(os.ReadFile(os.Args[2]))))
	input := pprof.ParseInput{SampleRate: must(strconv.ParseInt(os.Args[3], 10, 64))}
	parsed := must(pprof.ParseJFR(must(os.ReadFile(os.Args[1])), &input, labels))
	for _, profile := range parsed.Profiles {
		printSamples(profile, parsed.JFREvent)
	}
}

func printSamples(named pprof.Profile, event string) {
	profile, text := named.Profile, named.Profile.StringTable
	period := profile.GetPeriodType()
	for _, sample := range profile.Sample {
		var frames []string
		for _, id := range slices.Backward(sample.LocationId) {
			function := profile.Function[profile.Location[id-1].Line[0].FunctionId-1]
			frames = append(frames, text[function.Name])
		}
		labels := map[string]string{}
		if event != "" {
			labels["jfr_event"] = event
		}
		for _, label := range sample.Label {
			labels[text[label.Key]] = text[label.Str]
		}
		for index, value := range profile.SampleType {
			check(json.NewEncoder(os.Stdout).Encode(map[string]any{
				"kind":   named.Metric + ":" + text[value.Type] + ":" + text[value.Unit],
				"period": text[period.GetType()] + ":" + text[period.GetUnit()],
				"labels": labels,
				"stack":  strings.Join(frames, ";"),
				"value":  sample.Value[index],
			}))
		}
	}
}
