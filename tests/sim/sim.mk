# The simulator. README.md in this folder says how to use it.
.PHONY: sim sim-tight sim-fixed run-sim-fixed mutants

TEST_TARGETS += sim-fixed
SEEDS ?= 10000
FIRST ?= 1
SIM := $(BUILD)/tests/sim/sim
SIM_SOURCES := $(wildcard tests/sim/*.c worker/base/*.c worker/core/*.c worker/schedule/*.c)

$(SIM): $(SIM_SOURCES:%.c=$(BUILD)/obj/%.o)
	@mkdir -p $(@D)
	@$(LINK)

sim: $(SIM) ## Run the simulator on SEEDS seeds from FIRST (TRACE=seed shows one)
	@$(SIM) $(if $(TRACE),trace $(TRACE),$(SEEDS) $(FIRST))

# A hundred jobs never reach some of the core's bounds, so this builds a copy in which they are tiny.
TIGHT_BOUNDS := CHECKPOINT_SIZE_MAX=150 TRACKS_MAX=3 SEEK_DISTANCE=3 IDLE_TENANTS_MAX=1 BATCH_OPS_MAX=4 ALL_OR_NONE_MIN=1

$(SIM)-tight: $(SIM_SOURCES) $(wildcard tests/sim/*.h worker/*/*.h) $(BUILD)/flags
	@rm -rf $@.src && mkdir -p $@.src && cp -r worker/core $@.src
	@set -e; for bound in $(TIGHT_BOUNDS); do \
		grep -q "^#define $${bound%=*} " $@.src/core/*; \
		sed -i "s/^\(#define $${bound%=*}\) [0-9]*/\1 $${bound#*=}/" $@.src/core/*; \
	done
	@$(COMPILE) -iquote $@.src -o $@ $(SIM_SOURCES:worker/core/%=$@.src/core/%) $(LDFLAGS) $(LIBS)

sim-tight: $(SIM)-tight
	@$< $(if $(TRACE),trace $(TRACE),$(SEEDS) $(FIRST))

sim-fixed:
	@$(MAKE) SANITIZE=address run-sim-fixed

run-sim-fixed: $(SIM)
	@ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1 $(SIM) fixed

mutants: export MUTANT_COMPILE = $(COMPILE)
mutants: export MUTANT_LIBS = $(LDFLAGS) $(LIBS)
mutants: $(SIM) $(SIM)-tight ## Break the core in many ways, and fail unless the simulator catches each
	@python3 tests/sim/mutants.py $(BUILD) $(SIM_SOURCES)
