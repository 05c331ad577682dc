// A hand-written loop on franz-go. With BENCH_REDIS it guards each job with SET NX before and SET after.
// With BENCH_URL its handler posts the job there, BENCH_SLOTS at once.
// See ../../programs/tally.h for the settings and the tally.
package main

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/redis/rueidis"
	"github.com/twmb/franz-go/pkg/kgo"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func idOf(record *kgo.Record) string { return string(record.Headers[0].Value) }

func keyOf(record *kgo.Record) string {
	return "job:" + string(record.Headers[1].Value) + ":" + idOf(record)
}

type tally []byte

func openTally() tally {
	file := must(os.OpenFile(os.Getenv("BENCH_TALLY"), os.O_RDWR, 0))
	size := int(must(file.Stat()).Size())
	return must(syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))
}

func (t tally) add(record *kgo.Record) {
	id := idOf(record)
	*(*uint32)(unsafe.Pointer(&t[64+4*must(strconv.Atoi(id))])) = uint32(time.Now().UnixMicro()) | 1
	atomic.AddUint64((*uint64)(unsafe.Pointer(&t[0])), 1)
}

// The server tallies the job, by its Penstock-Id.
func poster(url string, slots int) func(*kgo.Record) {
	transport := &http.Transport{MaxConnsPerHost: slots, MaxIdleConnsPerHost: slots}
	client := &http.Client{Transport: transport, Timeout: 30 * time.Second}
	return func(record *kgo.Record) {
		request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(record.Value)))
		request.Header.Set("Content-Type", "application/octet-stream")
		request.Header.Set("Idempotency-Key", keyOf(record))
		request.Header.Set("Penstock-Id", idOf(record))
		reply := must(client.Do(request))
		must(io.Copy(io.Discard, reply.Body))
		must(0, reply.Body.Close())
		if reply.StatusCode != http.StatusOK {
			log.Fatal(reply.Status)
		}
	}
}

func guarded(redis rueidis.Client, handler func(*kgo.Record), record *kgo.Record) {
	ctx, key := context.Background(), keyOf(record)
	err := redis.Do(ctx, redis.B().Set().Key(key).Value("running").Nx().ExSeconds(86400).Build()).Error()
	if rueidis.IsRedisNil(err) {
		return
	}
	must(0, err)
	handler(record)
	must(0, redis.Do(ctx, redis.B().Set().Key(key).Value("done").ExSeconds(86400).Build()).Error())
}

// The function that it returns hands a record to one of the goroutines.
func startGuarded(address string, goroutines int, handler func(*kgo.Record)) func(*kgo.Record) {
	redis := must(rueidis.NewClient(rueidis.ClientOption{
		InitAddress:       []string{address},
		DisableCache:      true,
		MaxFlushDelay:     100 * time.Microsecond,
		PipelineMultiplex: -1, // One connection makes the longest pipelines.
	}))
	records := make(chan *kgo.Record, goroutines)
	for range goroutines {
		go func() {
			for record := range records {
				guarded(redis, handler, record)
			}
		}()
	}
	return func(record *kgo.Record) { records <- record }
}

func main() {
	handle := openTally().add
	address, url := os.Getenv("BENCH_REDIS"), os.Getenv("BENCH_URL")
	switch {
	case url != "":
		// With more goroutines than calls, no connection is idle while its job is in Redis.
		slots := must(strconv.Atoi(os.Getenv("BENCH_SLOTS")))
		handle = startGuarded(address, 4*slots, poster(url, slots))
	case address != "":
		// Redis fills one core. A thread there would slow it, and pass the goroutines from cache to cache.
		runtime.GOMAXPROCS(max(1, runtime.NumCPU()-1))
		handle = startGuarded(address, 1024, handle)
	}
	kafka := must(kgo.NewClient(
		kgo.SeedBrokers(os.Getenv("BENCH_KAFKA")),
		kgo.ConsumerGroup(os.Getenv("BENCH_GROUP")),
		kgo.ConsumeTopics(os.Getenv("BENCH_TOPIC")),
	))
	for {
		fetches := kafka.PollFetches(context.Background())
		must(0, fetches.Err())
		fetches.EachRecord(handle)
	}
}
