package drive

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWaiterThatLeftTakesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &queue{free: 1}
		running, cancelled, last := q.join(), q.join(), q.join()
		cancelled.leave(time.Now())
		assert.False(t, last.admitted(), "it had no slot to hand on")

		ended := time.Now().Add(time.Second)
		time.AfterFunc(time.Second, func() { running.leave(ended) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		freed, ok := last.await(ctx.Done())
		assert.True(t, ok)
		assert.Equal(t, ended, freed)

		last.leave(ended)
		assert.True(t, q.join().admitted())
		assert.False(t, q.join().admitted(), "the cap still holds")
	})
}
