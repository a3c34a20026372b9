package session

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	sources []workload.Source
	set     checkset.Set
	chat    bool // the workload is synthetic and needs no chat template, so the chat route is tested beside it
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
	route := cmp.Or(in.set.NonGenerativeAPI(), in.set.API)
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
		traits := j.Source.Traits()
		for _, to := range traits.Destinations {
			if !slices.Contains(all, to) {
				all = append(all, to)
				if len(all) <= mostSubjects {
					plan.subjects = append(plan.subjects, newSubject(to, cmp.Or(to.API, route)))
				}
			}
			if i := slices.Index(all, to); i < mostSubjects {
				sub := &plan.subjects[i]
				sub.longest = max(sub.longest, checkset.Longest(j, to, sub.route != ""))
				sub.chat = sub.chat && !traits.RealText && !traits.Structured
				if !slices.ContainsFunc(sub.sources, func(s workload.Source) bool { return s.Traits().Description == traits.Description }) {
					sub.sources = append(sub.sources, j.Source)
				}
			}
		}
	}
	for i := range plan.subjects {
		sub := &plan.subjects[i]
		sub.set = checkset.New(sub.sources, sub.to, sub.route)
	}
	if len(all) > mostSubjects {
		plan.notes = []string{fmt.Sprintf("only the first %d of the workload's %d routes and models were checked", mostSubjects, len(all))}
	}
	return plan, nil
}

func newSubject(to workload.Destination, route string) subject {
	if !apis.Generates(route) {
		return subject{to: to, route: route}
	}
	return subject{to: to, chat: !slices.Contains([]string{apis.Chat, apis.Responses, apis.Messages}, route)}
}

// text returns the subject's question for one text, with a reply of so many tokens if it generates one.
func (sub subject) text(text string, reply int) checkset.Question {
	q := sub.set.Of(text)
	q.OutputTokens = min(q.OutputTokens, reply)
	return q
}

// long returns the subject's questions of about size bytes.
func (sub subject) long(size int) []checkset.Question {
	return plain.Each(checkset.Long(size), sub.set.Of)
}

// own returns the workload's own requests. Against a sample of the first format, those that it holds are asked too.
func (sub subject) own(other result.Sample, secrets plain.Secrets) []checkset.Question {
	questions := sub.set.Own()
	if other.Joined {
		questions = append(questions, slices.DeleteFunc(checkset.Joined(sub.sources, sub.to, sub.route), func(q checkset.Question) bool {
			id := q.ID(secrets)
			return !slices.ContainsFunc(other.Cases, func(c result.Case) bool { return c.ID == id })
		})...)
	}
	return lo.UniqBy(questions, func(q checkset.Question) string { return q.ID(secrets) })
}
