package spark

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var errSetting = errors.New("cannot read its setting")

// properties are all of an application's. They can hold secrets, and are dropped once settings have been read from them.
type properties map[string]string

// settings are the properties that bear on where executors run, and on how they leave.
type settings struct {
	constraints constraints
	// executorCores is 0 if an executor takes every CPU that it is offered.
	executorCores, maxCores int
	// extraCores are those that an executor pretends to have, and taskCores those that one of Spark's tasks takes.
	extraCores, taskCores int
	// memory is an executor's in MB, with its overhead.
	memory float64
	// port is that of its block manager, or 0 for any.
	port int
	// fineGrained is the old mode in which each of Spark's tasks is one of Mesos's.
	fineGrained bool

	dynamic                    bool
	minExecutors, maxExecutors int

	// signal is empty unless decommissioning is on.
	signal string
	docker bool
	// shuffleService keeps shuffle data when its executor has gone.
	shuffleService bool
	// These say what an executor hands over when it is decommissioned. With fallbackStorage, shuffle data needs no other executor.
	migratesShuffle, migratesCache, fallbackStorage bool
}

const (
	decommissionKey   = "spark.decommission.enabled"
	migrateKey        = "spark.storage.decommission.enabled"
	migrateShuffleKey = "spark.storage.decommission.shuffleBlocks.enabled"
	migrateCacheKey   = "spark.storage.decommission.rddBlocks.enabled"
	signalKey         = "spark.executor.decommission.signal"

	minOverhead = 384 // MB
)

func parseSettings(p properties) (*settings, error) {
	r := &reader{properties: p}
	s := &settings{
		constraints:   read(r, "spark.mesos.constraints", nil, parseConstraints),
		executorCores: read(r, "spark.executor.cores", 0, parseCount),
		maxCores:      read(r, "spark.cores.max", maxCount, parseCount),
		extraCores:    read(r, "spark.mesos.extra.cores", 0, parseCount),
		taskCores:     max(read(r, "spark.task.cpus", 1, parseCount), 1),
		port:          read(r, "spark.blockManager.port", 0, parseCount),
		fineGrained:   !read(r, "spark.mesos.coarse", true, parseBool),

		dynamic:      read(r, "spark.dynamicAllocation.enabled", false, parseBool),
		minExecutors: read(r, "spark.dynamicAllocation.minExecutors", 0, parseCount),
		maxExecutors: read(r, "spark.dynamicAllocation.maxExecutors", maxCount, parseCount),

		docker:          p["spark.mesos.executor.docker.image"] != "" && p["spark.mesos.containerizer"] != "mesos",
		shuffleService:  read(r, "spark.shuffle.service.enabled", false, parseBool),
		fallbackStorage: p["spark.storage.decommission.fallbackStorage.path"] != "",
	}
	heap := read(r, "spark.executor.memory", 1024, parseMegabytes)
	factor := read(r, "spark.executor.memoryOverheadFactor", 0.1, parseFactor)
	overhead := read(r, "spark.mesos.executor.memoryOverhead", max(int(factor*float64(heap)), minOverhead), parseCount)
	s.memory = float64(heap + overhead)
	if read(r, decommissionKey, false, parseBool) {
		s.signal = fmt.Sprintf("%.16s", cmp.Or(p[signalKey], "PWR"))
	}
	if read(r, migrateKey, false, parseBool) {
		s.migratesShuffle, s.migratesCache = read(r, migrateShuffleKey, true, parseBool), read(r, migrateCacheKey, true, parseBool)
	}
	if r.err != nil {
		return nil, r.err
	}
	return s, nil
}

// executorsFor returns how many executors of some cores would run all of some tasks at once.
func (s *settings) executorsFor(tasks, cores int) int {
	slots := max((cores+s.extraCores)/s.taskCores, 1)
	return (tasks + slots - 1) / slots
}

// A reader remembers a property that could not be read.
type reader struct {
	properties
	err error
}

func read[T any](r *reader, key string, fallback T, parse func(string) (T, bool)) T {
	text, set := r.properties[key]
	if !set {
		return fallback
	}
	value, ok := parse(strings.TrimSpace(text))
	if !ok {
		r.err = fmt.Errorf("%w %s", errSetting, key)
		return fallback
	}
	return value
}

func parseBool(text string) (value, ok bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

func parseCount(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return min(n, maxCount), err == nil && n >= 0
}

func parseFactor(text string) (float64, bool) {
	factor, err := strconv.ParseFloat(text, 64)
	return factor, err == nil && factor > 0 && factor < maxCount
}

var byteSize = regexp.MustCompile(`^(\d{1,18})([kmgt]?)b?$`)

// parseMegabytes reads a size such as 512m or 4G. With no unit it is in bytes.
func parseMegabytes(text string) (int, bool) {
	m := byteSize.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, false
	}
	n, _ := strconv.ParseFloat(m[1], 64) // it is digits
	megabytes := n * map[string]float64{"": 1. / (1 << 20), "k": 1. / (1 << 10), "m": 1, "g": 1 << 10, "t": 1 << 20}[m[2]]
	return int(megabytes), megabytes < maxCount
}
