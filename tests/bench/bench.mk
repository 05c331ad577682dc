# The benchmarks. tests/bench/README.md says how to use them.
.PHONY: bench bench-report

BENCH_PYTHON = PENSTOCK_BUILD=$(BUILD) PYTHONPATH=tests/system:tests/demo $(PYTHON)
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/programs/*.c))

$(BUILD)/tests/bench/programs/%: $(BUILD)/obj/tests/bench/programs/%.o $(BUILD)/libpenstock.a
	@mkdir -p $(@D)
	@$(LINK)

# bench.py asks for the peers that its cases need, so that measuring penstock alone takes no Go and no JDK.
$(BUILD)/tests/bench/peers/go: $(wildcard tests/bench/peers/go/*)
	@command -v go >/dev/null || { echo 'The hand-written peer needs Go; its go.mod says which.'; exit 1; }
	cd tests/bench/peers/go && go build -buildvcs=false -o $(abspath $@) .

$(BUILD)/tests/bench/peers/%/Main.class: tests/bench/peers/%/pom.xml tests/bench/peers/%/Main.java \
		tests/bench/peers/Bench.java
	@tools/setup bench
	@rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DincludeScope=runtime -DoutputDirectory=$(abspath $(@D)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	javac -proc:none -cp '$(@D)/*' -d $(@D) $(filter %.java,$^)

bench: ## Measure penstock and its peers (ONLY=case RUNS=3 JOBS=1000000)
	@tools/setup build test bench
	@$(SUBMAKE) all $(BENCH_PROGRAMS)
	@$(BENCH_PYTHON) tests/bench/bench.py $(RUNS:%=--runs %) $(JOBS:%=--jobs %) $(ARGS) $(ONLY:%='%')

bench-report: ## Copy the last measurements into docs/performance.md and tests/bench/report.md
	@$(BENCH_PYTHON) tests/bench/report.py
