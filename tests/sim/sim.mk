# The simulator. README.md in this folder says how to use it.
.PHONY: sim sim-digest sim-tight sim-fixed run-sim-fixed mutants

TEST_TARGETS += sim-fixed
SEEDS ?= 10000
FIRST ?= 1
SIM := $(BUILD)/tests/sim/sim
SIM_SOURCES := $(wildcard tests/sim/*.c tests/sim/*/*.c) \
	$(filter $(addprefix worker/,base/% model/% core/% schedule/%),$(SOURCES))
SIM_OBJECTS := $(SIM_SOURCES:%.c=$(BUILD)/sim-obj/%.o)
SIM_RUN = $(SIM) $(if $(TRACE),trace $(TRACE),$(SEEDS) $(FIRST))

# It has objects of its own, since only they have the switches of base/switches.h.
$(BUILD)/sim-obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "  CC  $< (simulator)" >&2
	@$(COMPILE) -DPENSTOCK_SWITCHES -MMD -MP -c $< -o $@

-include $(SIM_OBJECTS:.o=.d)

$(SIM): $(SIM_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK)

sim: $(SIM) ## Run the simulator on SEEDS seeds from FIRST (TRACE=seed shows one)
	@$(SIM_RUN)

sim-digest: $(SIM)
	@$(SIM) digest $(SEEDS) $(FIRST)

# A hundred jobs never reach some of the core's bounds, so this makes them tiny.
sim-tight: $(SIM)
	@TIGHT=1 $(SIM_RUN)

sim-fixed:
	@$(MAKE) SANITIZE=address run-sim-fixed

run-sim-fixed: $(SIM)
	@ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1 $(SIM) fixed

mutants: $(SIM) ## Break the core in many ways, and fail unless the simulator catches each
	@python3 tests/sim/mutants.py $(SIM)
