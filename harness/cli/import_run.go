package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/importer"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// storeImported writes a run directory, and prints its judgement.
func storeImported(
	cmd *cobra.Command, imported importer.Imported, terms *slo.SLO, options importer.Options, path string, asJSON bool,
) error {
	run, records, err := imported.AsRun(*cmp.Or(terms, &slo.SLO{PassRate: slo.DefaultPassRate}), options)
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(path); len(entries) > 0 { // any other fault shows when it is made
		return fmt.Errorf("--out: %s is not empty; name a new directory", path)
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	dir, err := result.Lock(path)
	if err != nil {
		return err
	}
	if err := errors.Join(writeRun(dir, run, records), dir.Close()); err != nil {
		return err
	}
	warn(cmd, imported.Warnings...)
	if err := printJudged(cmd, run, nil, asJSON); err != nil || terms == nil {
		return err
	}
	return map[result.Outcome]error{result.Failed: exitFailed, result.Undecided: exitUndecided}[run.Status]
}

// writeRun stores a whole run. It lists its loads only once their records are on disk.
func writeRun(dir *result.Dir, run *result.Run, records [][]record.Request) error {
	begun := *run
	begun.Status, begun.Loads = result.Running, nil
	if err := dir.Save(&begun); err != nil {
		return err
	}
	for i, l := range run.Loads {
		log := dir.NewLog()
		for j := range records[i] {
			if err := log.Append(&records[i][j]); err != nil {
				return err
			}
		}
		l.RecordsHash = log.Sum()
	}
	wording.Store(verdict.Judge(run))
	return errors.Join(dir.Save(run), files.Update(dir.Path, run), files.Finish(dir.Path, run))
}
