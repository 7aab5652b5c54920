/* Every key of a result file. A line here is a member of a struct in result.h, is written and read
 * under the member's name, and is a row of the manual's list. To add a key, add a line.
 *
 *   TEXT      const char *    "" if it is not known
 *   NUMBER    double          NaN if it is not known
 *   COUNT     double          the same, written as an integer
 *   SECONDS   double          a NUMBER that is left out unless the case has a time
 *   FLAG      struct truth    yes, no, or neither
 *   WORD      an enum         written as one of its words; 0 has none, and is left out
 *   TIMELINE  GArray *        of struct sample, or NULL
 *   SITES     GArray *        of struct site, or NULL
 *   JSON      json_t *        for users' own tools: nothing here reads inside it
 *   RATE      double          a round's NUMBER that the console shows "a second"
 *   SHOWN     double          a round's NUMBER that the console shows */
#ifndef QB_BENCH_RESULTS_KEYS_H
#define QB_BENCH_RESULTS_KEYS_H

// clang-format off

#define COMMON_KEYS \
    TEXT(backend, "The plug-in, loader or runtime") \
    COUNT(compute_threads, "The threads that it was given. Google's `threads` stays 1") \
    COUNT(active_threads, "The most of them that ran") \
    FLAG(joined_by_default, "It is a peer that was not asked for, and decides no exit status") \
    FLAG(disturbed, "A round that counts lost CPU time to other work") \
    TEXT(warning, "Why the figures may mislead") \
    TEXT(rounding, "The arithmetic that the backend declares, if that is more than two formats") \
    TEXT(tuning, "How our kernels chose to read memory") \
    NUMBER(error_over_bound, "The largest error, over the gate's bound for it") \
    TEXT(diagnosis, "The likely cause of a rejection") \
    TEXT(replay_command, "The command that repeats a rejection") \
    SECONDS(empty_call_seconds, "The time of a Python plug-in's call that computes nothing") \
    SECONDS(empty_call_share, "That, over the case's quickest time") \
    COUNT(tokens, "The tokens of one call") \
    COUNT(weight_copies, "The copies that calls take turns on, so that they come from memory")

#define GEMM_KEYS \
    TEXT(type, "The type of the weights, or of attention's cache") \
    COUNT(M, "Tokens") \
    COUNT(N, "Outputs") \
    COUNT(K, "Inputs") \
    TEXT(activations, "The format that activations are rounded to") \
    TEXT(weight_rounding, "The format that weights are rounded to again, or `none`") \
    TEXT(cache, "`cold` or `hot`") \
    TEXT(layout, "How the weights lie in memory") \
    TEXT(isa, "The instruction set that ran") \
    TEXT(kernel, "The backend's name for the code that ran") \
    TEXT(tensor, "The model's tensor that has this shape") \
    NUMBER(work_share, "The shape's share of the model's arithmetic") \
    FLAG(as_stored, "The weights are the file's own") \
    TEXT(converted_from, "Their type in the file, if they are not") \
    SECONDS(prepare_seconds, "The time to prepare the weights") \
    COUNT(prepare_peak_bytes, "The heap's peak meanwhile") \
    COUNT(prepared_bytes, "The heap that stays") \
    NUMBER(cosine, "The output's cosine with the oracle's") \
    NUMBER(magnitude, "Its mean absolute value, over the oracle's") \
    FLAG(beats_bandwidth, "A cold case was faster than memory, so it was not really cold") \
    TEXT(from_layout, "The layout that a conversion starts from") \
    FLAG(lossless, "The conversion changes no value") \
    NUMBER(max_error, "Its largest change of a value") \
    NUMBER(relative_error, "Its error, relative to the values' RMS") \
    COUNT(table_bytes, "The size of the table that a gather looks up in")

#define ATTENTION_KEYS \
    COUNT(heads, "Query heads, KV heads, and the values in each") \
    COUNT(kv_heads, "") \
    COUNT(head_size, "") \
    COUNT(depth, "The positions in the cache, of which the query tokens are the last") \
    COUNT(scratch_bytes, "The working memory that the backend asked for")

#define LOAD_KEYS \
    TEXT(policy, "The way to load, or a profile's name") \
    FLAG(baseline, "It is there for comparison: a wasteful policy, or a stock file in a plain server") \
    TEXT(target, "What the weights are laid out for") \
    TEXT(page_cache, "`warm` or `cold`") \
    NUMBER(page_cache_share, "How much of the file was cached before the load") \
    COUNT(floor_bytes, "The model's size as dense f32. Each `_ratio` is over this") \
    COUNT(file_bytes, "The size of all shards") \
    COUNT(needed_bytes, "What the policy will fill, by the header") \
    TEXT(heap, "`measured`, or else `incomplete` or `not measured` with the reason") \
    COUNT(peak_bytes, "The most heap that was live at once") \
    NUMBER(peak_ratio, "") \
    COUNT(allocated_bytes, "All that was requested, whether freed since or not") \
    NUMBER(allocated_ratio, "") \
    COUNT(transient_bytes, "The peak less what stays") \
    COUNT(leaked_bytes, "What releasing the model did not free") \
    COUNT(size_class_peak_bytes, "The same in the allocator's size classes, whose padding is never touched") \
    NUMBER(size_class_peak_ratio, "") \
    COUNT(size_class_allocated_bytes, "") \
    NUMBER(size_class_allocated_ratio, "") \
    COUNT(size_class_transient_bytes, "") \
    COUNT(mapped_bytes, "The part of `allocated_bytes` that is touched pages from `mmap` or `sbrk`") \
    COUNT(malloc_peak_bytes, "The peak without that part, as other profilers report it") \
    COUNT(allocations, "The calls of each kind") \
    COUNT(frees, "") \
    TEXT(peak_tensor, "The tensor that was being loaded at the peak") \
    TIMELINE(heap_timeline, "At most 100 pairs of seconds and bytes, from the slower, profiled load") \
    TIMELINE(rss_timeline, "") \
    SITES(call_sites, "Up to 12 places that allocated") \
    JSON(jemalloc, "A load's `allocated`, `active`, `resident`, `mapped` and `retained`, by jemalloc's count of its whole process") \
    JSON(per_thread, "Each thread's `allocated_bytes`, `freed_bytes`, `allocations`, `cpu_seconds`, `minor_faults`, `major_faults`, `size_class_allocated_bytes`, `jemalloc_allocated_bytes` and `jemalloc_freed_bytes`") \
    COUNT(peak_rss_bytes, "Peak resident memory, with mapped files; of a runtime too") \
    NUMBER(peak_rss_ratio, "") \
    COUNT(timed_peak_rss_bytes, "That of the timed load, where huge pages are imposed on it") \
    COUNT(rss_anonymous_bytes, "Resident memory at the end, by kind; after an exit, at the highest reading") \
    COUNT(rss_file_bytes, "") \
    COUNT(repacked_tensors, "The tensors that left GGUF's layout") \
    COUNT(lossless_tensors, "Of those, how many kept their values, and how many did not") \
    COUNT(lossy_tensors, "") \
    TEXT(worst_tensor, "The one that lost most, and its error") \
    NUMBER(worst_relative_error, "") \
    WORD(budget, enum budget_state, budget_words, "How the worst of its budgets did") \
    COUNT(peak_limit_bytes, "The tightest limit on peak heap, and how it did") \
    WORD(peak_budget, enum budget_state, budget_words, "") \
    COUNT(rss_limit_bytes, "The same for peak RSS, and for transient heap") \
    WORD(rss_budget, enum budget_state, budget_words, "") \
    COUNT(transient_limit_bytes, "") \
    WORD(transient_budget, enum budget_state, budget_words, "") \
    NUMBER(max_heap_growth, "That flag, the commit of the last good run, the limit on peak heap that follows, and how it did") \
    TEXT(last_good_commit, "") \
    COUNT(growth_limit_bytes, "") \
    WORD(growth_budget, enum budget_state, budget_words, "") \
    TEXT(program, "A profile's command, and how many processes were followed") \
    COUNT(processes, "") \
    WORD(ended_by, enum ending, ending_words, "What ended a profile") \
    COUNT(exit_status, "The command's status, or the signal that killed it") \
    COUNT(signal, "") \
    COUNT(profiler_bytes, "The profiler's own tables, which are left out of RSS")

#define MODEL_KEYS \
    TEXT(config, "The configuration, and the file that it is made from") \
    TEXT(file, "") \
    TEXT(fallback, "The types of the matrices that could not take its own") \
    FLAG(is_the_file, "It is the user's file, as that is stored") \
    FLAG(imatrix, "Its file was made with an importance matrix") \
    FLAG(inflated, "It is larger than the quantized file that it is made from") \
    FLAG(in_runtime, "It ran in llama.cpp, and not in the native pass") \
    TEXT(inner_backend, "The backend that multiplied inside it, if any") \
    WORD(phase, enum phase, phase_words, "The kind of work") \
    COUNT(context_tokens, "The position of a generated token") \
    COUNT(context_size, "The runtime's context") \
    FLAG(flash_attention, "The runtime used flash attention") \
    FLAG(matrix_time_only, "The matrices were replayed, without a forward pass") \
    COUNT(layers, "The model's layers, and how many of them were timed") \
    COUNT(timed_layers, "") \
    FLAG(scaled, "The time is scaled up from those") \
    COUNT(weight_bytes, "The size of the whole model's weights, and of attention's cache") \
    COUNT(kv_cache_bytes, "") \
    COUNT(server_rss_bytes, "The most that `serve_command` takes: `peak_rss_bytes`, and an allowance for the server") \
    FLAG(fits, "It fits in memory; and if not, how much there is") \
    COUNT(fit_in_bytes, "") \
    COUNT(watched_products, "The runtime's products that were checked, and their work") \
    NUMBER(multiply_adds_per_token, "") \
    NUMBER(accelerated_share, "The part of that work that a backend inside the runtime did") \
    WORD(unrated, enum unrated, unrated_words, "Why its quality allows no verdict on accuracy") \
    COUNT(quality_layers, "The layers and tokens that quality was measured on") \
    COUNT(quality_tokens, "") \
    NUMBER(quality_cosine, "The final hidden state's cosine with the reference's, and its 95% interval") \
    NUMBER(quality_cosine_low, "") \
    NUMBER(quality_cosine_high, "") \
    NUMBER(quality_lowest_cosine, "The worst token's") \
    NUMBER(quality_magnitude, "That state's mean absolute value, over the reference's") \
    NUMBER(top1_agreement, "How often both find the same next token likeliest") \
    NUMBER(kl_divergence, "Of the next token's distribution from the reference's, in nats, and its 95% interval") \
    NUMBER(kl_divergence_low, "") \
    NUMBER(kl_divergence_high, "") \
    NUMBER(perplexity, "On the text, and the reference's") \
    NUMBER(reference_perplexity, "") \
    NUMBER(kendall_tau, "How well a ranking keeps its order, and how often its top five do") \
    NUMBER(top5_agreement, "") \
    COUNT(tied_queries, "The queries left out of those, as all their documents tie in the reference") \
    COUNT(cut_texts, "The passages that were cut to fit the model") \
    COUNT(worst_layer, "The layer, from 0, that adds most to the error, and how much") \
    NUMBER(worst_layer_growth, "") \
    NUMBER(min_cosine, "The limits on accuracy, and the `--precision` that ties were judged by") \
    NUMBER(max_kl, "") \
    NUMBER(min_ranking, "") \
    NUMBER(precision, "") \
    FLAG(qualifies, "It was right in every phase, fits, and is within those limits") \
    FLAG(recommended_for_backend, "It wins its phase on its backend, and among all backends") \
    FLAG(recommended, "") \
    WORD(answer, enum clarity, clarity_words, "How clear such a win is") \
    TEXT(recommendation, "The same in a sentence") \
    TEXT(command, "How to get this result without quantbench, and its two parts") \
    TEXT(convert_command, "") \
    TEXT(serve_command, "")

#define TUNE_KEYS \
    COUNT(answer_tokens, "The workload: what follows a prompt of `tokens`, and the requests at once") \
    COUNT(slots, "") \
    FLAG(workload_assumed, "No flag gave it") \
    TEXT(cache_type, "The type of attention's cache") \
    COUNT(ubatch, "The most tokens that are computed at once") \
    COUNT(batch_threads, "The threads for prompts; `compute_threads` generate") \
    FLAG(accelerated, "Our kernels are inside llama.cpp") \
    COUNT(quality_depth, "The position of the last token that was rated") \
    FLAG(served, "`peak_rss_bytes` is that of the real server under load; or why it is an estimate") \
    TEXT(why_not_served, "") \
    SECONDS(handling_seconds, "What the real server adds to the model's time, for each token or result that it gives. The rates and the wait include it") \
    TEXT(rival, "The row that led the search when this one met it, and its speed over that row's in the same rounds") \
    NUMBER(gain, "") \
    FLAG(finalist, "The search ended with it, or it is the baseline. Only these can be recommended") \
    TEXT(candidate, "Of a `depth/` row, the finalist's row")

#define RESULT_KEYS COMMON_KEYS GEMM_KEYS ATTENTION_KEYS LOAD_KEYS MODEL_KEYS TUNE_KEYS

#define ROUND_KEYS \
    RATE(flops_per_second, "Speed in operations, in bytes of weights, and in tokens") \
    RATE(bytes_per_second, "") \
    RATE(tokens_per_second, "") \
    NUMBER(requests_per_minute, "Of a server with all slots busy. Its `tokens_per_second` are one client's") \
    NUMBER(seconds_to_first_token, "") \
    NUMBER(read_bytes_per_second, "The machine's limits, probed in the same round") \
    NUMBER(f32_peak_flops, "") \
    NUMBER(int8_peak_flops, "") \
    NUMBER(bf16_peak_flops, "") \
    NUMBER(bandwidth_fraction, "The shares reached of the bandwidth, of the f32 peak, and of the limit that binds") \
    NUMBER(fma_peak_fraction, "") \
    SHOWN(roofline_fraction, "") \
    NUMBER(fill_seconds, "The time to fill as much fresh memory as an `f32` load, and the load's time over it") \
    NUMBER(time_over_fill, "") \
    SHOWN(matrix_share, "The part of a native pass that is in weight products") \
    NUMBER(run_queue_share, "The time lost to other processes, to the hypervisor and to a CPU quota") \
    NUMBER(steal_share, "") \
    NUMBER(throttled_share, "") \
    NUMBER(involuntary_switches, "How often a thread was preempted")

#define SITE_KEYS \
    TEXT(function, "The function, which is empty in stripped code, and the name of its file") \
    TEXT(library, "") \
    TEXT(location, "The source line, or else the offset in that file") \
    TEXT(caller, "The next frame that has a name and is no wrapper") \
    COUNT(allocated_bytes, "All that it requested, and in how many calls") \
    COUNT(allocations, "") \
    COUNT(bytes_at_peak, "What it held at the heap's peak, and at the end") \
    COUNT(live_bytes, "")

#define CONTEXT_KEYS \
    TEXT(quantbench_format, "The result format, `1`") \
    TEXT(quantbench_version, "quantbench's version, its commit, and what compiled it") \
    TEXT(quantbench_commit, "") \
    TEXT(compiler, "") \
    TEXT(commit, "quantbench's commit too, unless `--benchmark_context=commit=ID` replaces it") \
    TEXT(project_commit, "Your commit: twelve digits of its hash, or an ID that git does not know") \
    TEXT(project_commit_subject, "") \
    TEXT(project_commit_date, "") \
    TEXT(project_modified, "`true` if tracked files differed from it") \
    TEXT(date, "When the run began") \
    TEXT(cpu_model, "The machine") \
    TEXT(cpu_features, "") \
    TEXT(usable_cores, "") \
    COUNT(num_cpus, "") \
    FLAG(cpu_scaling_enabled, "") \
    TEXT(kernel_release, "") \
    TEXT(page_size, "") \
    TEXT(transparent_hugepages, "") \
    TEXT(threads_pinned, "") \
    TEXT(seed, "The seed of all random input") \
    TEXT(model, "The file's name, and a hash of its header and of samples of its data") \
    TEXT(model_fingerprint, "") \
    TEXT(model_note, "What to know of its weights") \
    TEXT(model_warning, "") \
    TEXT(reference, "The file that quality is measured against: `float`, `quantized` or `synthetic`") \
    TEXT(reference_weights, "") \
    TEXT(token_source, "The input of the native pass, and of llama.cpp") \
    TEXT(text, "") \
    TEXT(missing_runtime, "The runtime that would have been asked, had it been built") \
    TEXT(gate_seconds, "The time that `gemm` spent on checking") \
    TEXT(interrupted, "`true` if a signal ended the run") \
    TEXT(out_of_time, "`true` if `--max-time` ended it")

// clang-format on

#endif
