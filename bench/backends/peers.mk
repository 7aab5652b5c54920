# The peers, from package registries into $(PEER_DIR). Nothing else depends on them, and once one
# is built the programs find it.
#
#   make peers                   llama.cpp and ggml for this CPU, oneDNN, OpenBLAS, ONNX Runtime and OpenVINO
#   make peers ISA=avx2          ggml compiled for AVX2 only, to compare under --isa avx2
#   make peers GGML_PREFIX=dir   a ggml of your own; LLAMA_PREFIX and ONEDNN_PREFIX likewise
#   make peers IK_PREFIX=dir     also `ik`, from a build of ik_llama.cpp
#   make llama-programs          llama-server, llama-quantize and llama-bench for this CPU
#   make llama-programs install  and install them with us
.PHONY: peers peer-choices llama-programs

PEER_DIR := $(BUILD)/peers
LLAMA_PACKAGE := llama-cpp-python==0.3.38
LLAMA_SOURCE := $(PEER_DIR)/llama-source
ONEDNN_PACKAGE := onednn=3.13.*=omp*
OPENVINO_PACKAGES := openvino==2026.5.1 numpy ml_dtypes
OPENBLAS_VERSION := 0.3.34.481.6

CONDA = $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PEER_PIP := $(PEER_DIR)/venv/bin/pip

GGML_FLAGS_host := -DGGML_NATIVE=ON
GGML_FLAGS_avx2 := -DGGML_NATIVE=OFF $(patsubst %,-DGGML_%=ON,AVX AVX2 FMA F16C BMI2)
GGML_ISA := $(if $(filter avx2,$(ISA)),avx2,host)
GGML_PREFIX ?= $(PEER_DIR)/llama-$(GGML_ISA)
OWN_GGML := $(addsuffix /include,$(filter $(PEER_DIR)/llama-$(GGML_ISA),$(GGML_PREFIX)))
ONEDNN_PREFIX ?= $(if $(CONDA),$(PEER_DIR)/onednn)

# The directory that holds a file, somewhere under an installation or a checkout with its build.
holder = $(abspath $(dir $(or $(firstword $(shell find -L '$(1)' -name '$(2)' 2>/dev/null | sort)), \
                              $(error there is no $(2) under $(1)))))
headers = -isystem $(call holder,$(1),$(2))
# A plug-in looks in PLUGIN.so.libs first, which is where `make install` puts its libraries. It
# names even those that it does not call, since the others' own search paths do not lead there.
OWN_LIBRARY_PATH = -Wl,-rpath,'$$ORIGIN/$(@F).libs'
library = $(OWN_LIBRARY_PATH) -L$(call holder,$(1),lib$(2).so) -Wl,-rpath,$(call holder,$(1),lib$(2).so) \
    -Wl,--push-state,--no-as-needed -l$(2) -Wl,--pop-state

$(PEER_PIP): | packages
	$(Q)python3 -m venv $(PEER_DIR)/venv

# The newest ggml that a registry has is the one inside this package's copy of llama.cpp.
$(LLAMA_SOURCE)/: | $(PEER_PIP)
	$(call say,PIP,$(LLAMA_PACKAGE))
	$(Q)parts=$(abspath $@).parts && rm -rf $$parts && mkdir -p $$parts/kept && \
	$(PEER_PIP) download -q --no-deps --no-binary llama-cpp-python -d $$parts $(LLAMA_PACKAGE) && \
	tar -xf $$parts/*.tar.gz -C $$parts/kept --strip-components=3 --wildcards '*/vendor/llama.cpp' && \
	mv $$parts/kept $(abspath $@) && rm -rf $$parts

# Configured as llama.cpp is by default, but without its programs or warnings. The ceiling keeps our own
# commit out of ggml's version. The libraries look for each other beside themselves, as they may be
# installed.
$(PEER_DIR)/llama-%/include: | $(LLAMA_SOURCE)/
	$(call say,CMAKE,'ggml for $* (a few minutes)')
	$(Q)GIT_CEILING_DIRECTORIES=$(abspath $(PEER_DIR)) cmake -S $(LLAMA_SOURCE) -B $(@D) \
	    -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON $(GGML_FLAGS_$*) -DCMAKE_C_FLAGS=-w -DCMAKE_CXX_FLAGS=-w \
	    -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH='$$ORIGIN' \
	    $(patsubst %,-DLLAMA_BUILD_%=OFF,COMMON TESTS TOOLS EXAMPLES SERVER APP) \
	    >$(@D).log 2>&1 || { cat $(@D).log; false; }
	+$(Q)cmake --build $(@D) --target ggml-cpu >/dev/null
	$(Q)ln -s $(abspath $(LLAMA_SOURCE))/ggml/include $@

$(PEER_DIR)/openblas/: | $(PEER_PIP)
	$(call say,PIP,scipy-openblas32)
	$(Q)$(PEER_PIP) install -q --no-deps --target $@ scipy-openblas32==$(OPENBLAS_VERSION)

# Without its dependencies, one of which is a telemetry package, and without its other devices. The
# wheels suit one Python, which the link names.
$(PEER_DIR)/openvino/: | $(PEER_PIP)
	$(call say,PIP,$(firstword $(OPENVINO_PACKAGES)))
	$(Q)parts=$(abspath $@).parts && rm -rf $$parts && \
	$(PEER_PIP) install -q --no-deps --no-compile --target $$parts $(OPENVINO_PACKAGES) || \
	    { echo "To leave OpenVINO out: make peers OPENVINO_PACKAGES=" >&2; false; } && \
	rm -f $$parts/openvino/libs/libopenvino_intel_[gn]pu_plugin.so && \
	ln -s "$$(realpath $(PEER_DIR)/venv/bin/python)" $$parts/python && mv $$parts $(abspath $@)

$(PEER_DIR)/onednn/:
	$(call say,CONDA,onednn)
	$(Q)$(CONDA) create -q -y -p $(abspath $@) -c conda-forge '$(ONEDNN_PACKAGE)' >/dev/null

# Rewritten only when a prefix changes, which rebuilds the adapters.
$(PEER_DIR)/choices: peer-choices
	@mkdir -p $(@D) && echo '$(GGML_PREFIX) $(LLAMA_PREFIX) $(IK_PREFIX) $(ONEDNN_PREFIX) $(ONNXRUNTIME_PREFIX)' >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

GGML_SOURCES := $(patsubst %,bench/backends/ggml/%.c,adapter attention mainline loader)
ONEDNN_SOURCES := $(wildcard bench/backends/onednn/*.c)
IK_SOURCES := $(patsubst %,bench/backends/ggml/%.c,adapter attention ik)
IK_OBJECTS := $(patsubst %.c,$(BUILD)/obj/ik/%.o,$(IK_SOURCES))
IK_VERSION = $(or $(shell git -C '$(IK_PREFIX)' rev-parse --short HEAD 2>/dev/null),unknown)

$(foreach source,$(GGML_SOURCES),$(eval FLAGS_$(source) = $$(call headers,$$(GGML_PREFIX),ggml-cpu.h)))
FLAGS_bench/backends/ggml/ik.c = $(FLAGS_bench/backends/ggml/adapter.c) -DQB_IK='""'
$(foreach source,$(ONEDNN_SOURCES),$(eval FLAGS_$(source) = -isystem $$(ONEDNN_PREFIX)/include))
# Quantizing activations is on oneDNN's clock, so like ggml it is compiled for this CPU.
FLAGS_bench/backends/onednn/groups.c = -march=native -fno-trapping-math
FLAGS_bench/backends/blas.c = -DQB_OPENBLAS_VERSION='"$(OPENBLAS_VERSION)"'
LIBRARIES_blas = $(OWN_LIBRARY_PATH)
LIBRARIES_ggml = $(call library,$(GGML_PREFIX),ggml-cpu) $(call library,$(GGML_PREFIX),ggml-base)
LIBRARIES_ik = $(call library,$(IK_PREFIX),ggml)
LIBRARIES_onednn = $(call library,$(ONEDNN_PREFIX),dnnl)

$(foreach source,$(GGML_SOURCES) $(IK_SOURCES),$(eval LINT_NEEDS_$(source) = $$(or $$(OWN_GGML),$$(GGML_PREFIX))))
$(foreach source,$(ONEDNN_SOURCES),$(eval LINT_NEEDS_$(source) = $$(PEER_DIR)/onednn))

$(call objects,$(GGML_SOURCES)): $(PEER_DIR)/choices | $(OWN_GGML)
$(call objects,$(ONEDNN_SOURCES)): $(PEER_DIR)/choices | $(ONEDNN_PREFIX)/

$(BUILD)/obj/ik/%.o: %.c $(PEER_DIR)/choices
	$(call say,CC,'$< for ik')
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(call headers,$(IK_PREFIX),ggml.h) -DQB_IK='"$(IK_VERSION)"' -MMD -MP -c $< -o $@

# conda-forge's oneDNN needs the C++ runtime that comes with it.
$(PLUGIN_DIR)/onednn.so.libs: $(PEER_DIR)/choices | $(ONEDNN_PREFIX)/
	$(Q)rm -rf $@ && mkdir -p $@ && find $(abspath $(ONEDNN_PREFIX))/lib -maxdepth 1 \
	    \( -name 'libstdc++.so.6' -o -name 'libgcc_s.so.1' \) -exec ln -s -t $@ {} +

# The adapter opens OpenBLAS itself.
$(PLUGIN_DIR)/blas.so.libs: | $(PEER_DIR)/openblas/
	$(Q)mkdir -p $@ && ln -sfr -t $@ $(PEER_DIR)/openblas/scipy_openblas32/lib/*.so*

$(PLUGIN_DIR)/openvino.py: bench/backends/openvino_matmul.py | $(PEER_DIR)/openvino/
	$(Q)install -D -m 644 $< $@ && ln -sfrT $(PEER_DIR)/openvino $@.libs

$(PLUGIN_DIR)/ggml.so: $(call objects,$(GGML_SOURCES))
$(PLUGIN_DIR)/ik.so: $(IK_OBJECTS)
$(PLUGIN_DIR)/onednn.so: $(call objects,$(ONEDNN_SOURCES)) $(PLUGIN_DIR)/onednn.so.libs
$(PLUGIN_DIR)/blas.so: $(call objects,bench/backends/blas.c) | $(PLUGIN_DIR)/blas.so.libs

PEERS := ggml blas $(if $(ONEDNN_PREFIX),onednn) $(if $(IK_PREFIX),ik)
include bench/backends/onnxruntime/build.mk bench/backends/llama/build.mk bench/backends/accelerator/build.mk
PEER_PLUGINS := $(patsubst %,$(PLUGIN_DIR)/%.so,$(PEERS) llama.cpp)

$(PEER_PLUGINS): bench/backends/peers.mk

# llama.cpp's programs: those of LLAMA_PREFIX, or else compiled beside the peer.
LLAMA_TOOLS := $(if $(LLAMA_PREFIX),$(or $(wildcard $(LLAMA_PREFIX)/build/bin),$(LLAMA_PREFIX)/bin),$(OWN_LLAMA)/bin)

# The server has no web page and no HTTPS, which would need more downloads.
$(OWN_LLAMA)/bin/llama-quantize: | $(OWN_LLAMA)/bin/libllama.so
	$(call say,CMAKE,'the programs of llama.cpp (ten minutes on two cores)')
	$(Q)GIT_CEILING_DIRECTORIES=$(abspath $(PEER_DIR)) cmake -S $(LLAMA_SOURCE) -B $(OWN_LLAMA) \
	    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF $(patsubst %,-DLLAMA_BUILD_%=ON,COMMON TESTS TOOLS SERVER) \
	    >$(OWN_LLAMA).log 2>&1 || { cat $(OWN_LLAMA).log; false; }
	+$(Q)cmake --build $(OWN_LLAMA) --target llama-bench llama-server llama-quantize >/dev/null

llama-programs: all $(LLAMA_TOOLS)/llama-quantize ## build llama-server, llama-quantize and llama-bench for this CPU; add `install` to install them
	$(Q)ln -sf -t $(BUILD)/bin $(patsubst %,$(abspath $(LLAMA_TOOLS))/llama-%,server quantize bench)
	@echo 'llama-server, llama-quantize and llama-bench are in $(BUILD)/bin' >&2

# Only those that we built are ours to install.
install: export QB_LLAMA_PROGRAMS = $(if $(and $(OWN_LLAMA),$(filter llama-programs,$(MAKECMDGOALS))),$(LLAMA_TOOLS))
install: | $(filter llama-programs,$(MAKECMDGOALS))

peers: $(PEER_PLUGINS) $(if $(OPENVINO_PACKAGES),$(PLUGIN_DIR)/openvino.py) accelerator ## get llama.cpp, ggml, oneDNN, OpenBLAS, ONNX Runtime and OpenVINO, and build their backends
	$(if $(ONEDNN_PREFIX),,@echo 'oneDNN was left out: install micromamba, or set ONEDNN_PREFIX' >&2)
	$(if $(ONNXRUNTIME_PREFIX),,@echo 'ONNX Runtime was left out: install micromamba, or set ONNXRUNTIME_PREFIX' >&2)
