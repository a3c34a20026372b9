package session

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/checkset"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// mostSubjects bounds the output check of a workload with many adapters.
const mostSubjects = 8

// A subject is one route and model whose outputs are checked.
type subject struct {
	to      workload.Destination
	route   string // set only for embeddings and rerank
	longest int    // tokens of the longest request that the loads send it, or of the longest input for embeddings and rerank
	prompts []workload.Request
	batcher checkset.Batcher // for embeddings and rerank
}

// A checkPlan is what the output check of some loads covers.
type checkPlan struct {
	subjects []subject
	load     traffic.Job // the heaviest
	notes    []string
}

// planCheck plans the output check for a server, or for any server if client is nil.
func (in *inputs) planCheck(specs []result.Spec, client *dialect.Client) (plan checkPlan, err error) {
	var all []workload.Destination
	route := in.set.NonGenerativeAPI()
	if client != nil && in.firstDestination().API == "" { // a config's URL may name it
		route = client.Server().API
	}
	for _, spec := range specs {
		j, err := in.job(spec, client)
		if err != nil {
			return plan, err
		}
		if spec.Name == heaviest(specs).Name {
			plan.load = j
		}
		for _, to := range j.Source.Traits().Destinations {
			if !slices.Contains(all, to) {
				all = append(all, to)
				if len(all) <= mostSubjects {
					plan.subjects = append(plan.subjects, in.newSubject(j.Source, to, cmp.Or(to.API, route)))
				}
			}
			if i := slices.Index(all, to); i < mostSubjects {
				sub := &plan.subjects[i]
				sub.longest = max(sub.longest, checkset.Longest(j, to, sub.route != ""))
			}
		}
	}
	if len(all) > mostSubjects {
		plan.notes = []string{fmt.Sprintf("only the first %d of the workload's %d routes and models were checked", mostSubjects, len(all))}
	}
	return plan, nil
}

func (in *inputs) newSubject(source workload.Source, to workload.Destination, route string) subject {
	if apis.Generates(route) {
		return subject{to: to, prompts: checkset.Prompts(in.sources.Own, to)}
	}
	batcher := checkset.NewBatcher(source, to, route)
	return subject{to: to, route: route, prompts: batcher.Batches(), batcher: batcher}
}

// text returns the subject's request for one text, with a reply of so many tokens if it generates one.
func (sub subject) text(text string, reply int) workload.Request {
	if sub.route != "" {
		return sub.batcher.Of(text)
	}
	r := checkset.Text(text)
	r.To, r.OutputTokens = sub.to, reply
	return r
}

// long returns the subject's prompts of about size bytes.
func (sub subject) long(size int) []workload.Request {
	if sub.route != "" {
		return sub.batcher.Long(size)
	}
	return checkset.To(sub.to, checkset.Long(size)...)
}
