// A hand-written loop on franz-go. With BENCH_REDIS it guards each job with SET NX before and SET after.
// See ../../programs/tally.h for the settings and the tally.
package main

import (
	"context"
	"log"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/redis/rueidis"
	"github.com/twmb/franz-go/pkg/kgo"
)

const goroutines = 1024

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type tally []byte

func openTally() tally {
	file := must(os.OpenFile(os.Getenv("BENCH_TALLY"), os.O_RDWR, 0))
	size := int(must(file.Stat()).Size())
	return must(syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))
}

func (t tally) add(id string) {
	*(*uint32)(unsafe.Pointer(&t[64+4*must(strconv.Atoi(id))])) = uint32(time.Now().UnixMicro()) | 1
	atomic.AddUint64((*uint64)(unsafe.Pointer(&t[0])), 1)
}

func guarded(redis rueidis.Client, done tally, record *kgo.Record) {
	ctx, id := context.Background(), string(record.Headers[0].Value)
	key := "job:" + string(record.Headers[1].Value) + ":" + id
	err := redis.Do(ctx, redis.B().Set().Key(key).Value("running").Nx().ExSeconds(86400).Build()).Error()
	if rueidis.IsRedisNil(err) {
		return
	}
	must(0, err)
	done.add(id)
	must(0, redis.Do(ctx, redis.B().Set().Key(key).Value("done").ExSeconds(86400).Build()).Error())
}

func main() {
	done := openTally()
	handle := func(record *kgo.Record) { done.add(string(record.Headers[0].Value)) }
	if address := os.Getenv("BENCH_REDIS"); address != "" {
		redis := must(rueidis.NewClient(rueidis.ClientOption{
			InitAddress:   []string{address},
			DisableCache:  true,
			MaxFlushDelay: 100 * time.Microsecond,
		}))
		records := make(chan *kgo.Record, goroutines)
		for range goroutines {
			go func() {
				for record := range records {
					guarded(redis, done, record)
				}
			}()
		}
		handle = func(record *kgo.Record) { records <- record }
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
