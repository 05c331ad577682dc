# The simulator. README.md in this folder says how to use it.
.PHONY: sim sim-fixed run-sim-fixed mutants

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

sim-fixed:
	@$(MAKE) SANITIZE=address run-sim-fixed

run-sim-fixed: $(SIM)
	@ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1 $(SIM) fixed

mutants: export MUTANT_COMPILE = $(COMPILE)
mutants: export MUTANT_LIBS = $(LDFLAGS) $(LIBS)
mutants: $(SIM) ## Break the core in many ways, and fail unless the simulator catches each
	@python3 tests/sim/mutants.py $(BUILD) $(SIM_SOURCES)
