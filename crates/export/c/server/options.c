// The command line, which fills in the library's configuration.

static bool set_param_option(const char *setting) {
  char *name = needed(strdup(setting)), *equals = strchr(name, '=');
  if (equals) *equals = '\0';
  bool is_fine = equals ? set_param(name, equals + 1) : fail("%s is not NAME=INTEGER", quote(setting).text);
  free(name);
  return is_fine;
}

// A fault in the file comes back from `context_new`, with its line.
static bool set_tuning_file(const char *path) {
  futhark_context_config_load_tuning_file(config, path);
  return true;
}

static bool set_memory_limit(const char *number) {
  int64_t bytes;
  if (!parse_integer(number, 0, INT64_MAX, &bytes)) return false;
  futhark_context_config_set_memory_limit(config, (size_t)bytes);
  return true;
}

static bool has_printed;
static bool print_help(const char *nothing);

static bool print_params(const char *nothing) {
  (void)nothing;
  for (int number = 0; number < futhark_get_tuning_param_count(); number++) {
    printf("%s (%s)\n", futhark_get_tuning_param_name(number), futhark_get_tuning_param_class(number));
  }
  return has_printed = true;
}

// It has one of the three functions. `set_number` gets 1 if the flag takes no argument.
struct flag {
  const char *name, *argument, *help;
  char letter;
  bool (*act)(const char *);
  void (*set_text)(struct futhark_context_config *, const char *);
  void (*set_number)(struct futhark_context_config *, int);
};

#define SWITCH(name, letter, setter, help) {name, NULL, help, letter, NULL, NULL, futhark_context_config_##setter}
#define NUMBER(name, setter, help) {name, "N", help, 0, NULL, NULL, futhark_context_config_##setter}
#define TEXT(name, argument, setter, help) {name, argument, help, 0, NULL, futhark_context_config_##setter, NULL}
#define ACTION(name, argument, act, help) {name, argument, help, 0, act, NULL, NULL}

static const struct flag flags[] = {
  {"help", NULL, "Print this, and exit", 'h', print_help, NULL, NULL},
  SWITCH("debugging", 'D', set_debugging, "Log each launch and each block of memory"),
  SWITCH("log", 'L', set_logging, "Log each launch"),
  SWITCH("profile", 'P', set_profiling, "Gather what `report` gives"),
  ACTION("print-params", NULL, print_params, "List the tuning parameters, and exit"),
  ACTION("param", "NAME=N", set_param_option, "Set a tuning parameter"),
  ACTION("tuning", "FILE", set_tuning_file, "Set those that this file names"),
  NUMBER("default-threshold", set_default_threshold, "For each threshold that is not set"),
  NUMBER("default-tile-size", set_default_tile_size, "The same for tiles"),
  NUMBER("default-reg-tile-size", set_default_reg_tile_size, "The same for register tiles"),
  NUMBER("default-thread-block-size", set_default_thread_block_size, "The same for blocks"),
  NUMBER("default-group-size", set_default_group_size, "Its older name"),
  NUMBER("default-grid-size", set_default_grid_size, "The same for grids"),
  NUMBER("default-num-groups", set_default_num_groups, "Its older name"),
  ACTION("memory-limit", "BYTES", set_memory_limit, "Take no more of the device's memory"),
  TEXT("cache-file", "FILE", set_cache_file, "Keep compiled kernels at this path"),
  TEXT("cache-folder", "FOLDER", set_cache_folder, "Keep compiled kernels in this folder"),
#ifdef FUTHARK_BACKEND_cuda
  {"device", "NAME", "`#k`, or a part of the GPU's name", 'd', NULL, futhark_context_config_set_device, NULL},
  TEXT("nvrtc-option", "OPTION", add_nvrtc_option, "Pass this to NVRTC"),
  TEXT("dump-cuda", "FILE", dump_program_to, "Write the kernels' source"),
  TEXT("load-cuda", "FILE", load_program_from, "Use this source instead"),
  TEXT("dump-ptx", "FILE", dump_ptx_to, "Write the kernels' PTX"),
  TEXT("load-ptx", "FILE", load_ptx_from, "Use this PTX instead"),
  NUMBER("default-registers", set_default_registers, "As in the C API"),
  NUMBER("default-cache", set_default_cache, "As in the C API"),
  NUMBER("unified-memory", set_unified_memory, "As in the C API"),
#else
  NUMBER("num-threads", set_num_threads, "Use so many threads; 0 for one on every core"),
#endif
};

static bool print_help(const char *nothing) {
  (void)nothing;
  puts("Runs the commands of Futhark's server protocol that come on standard input.\n\nOptions:");
  for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
    int used = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    used += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
    printf("%*s%s\n", 38 - used, "", flag->help);
  }
  return has_printed = true;
}

static bool apply_flag(const struct flag *flag, const char *argument) {
  int64_t number = 1;
  if (flag->act) return flag->act(argument);
  if (flag->set_number && flag->argument && !parse_integer(argument, 0, INT_MAX, &number)) return false;
  if (flag->set_number) flag->set_number(config, (int)number);
  if (flag->set_text) flag->set_text(config, argument);
  return true;
}

static bool configure(int count, char **arguments) {
  struct option options[COUNT(flags) + 1] = {{NULL, 0, NULL, 0}};
  char letters[2 * COUNT(flags) + 1] = "", *end = letters;
  for (size_t place = 0; place < COUNT(flags); place++) {
    const struct flag *flag = &flags[place];
    int code = flag->letter ? flag->letter : 256 + (int)place;
    options[place] = (struct option){flag->name, flag->argument ? required_argument : no_argument, NULL, code};
    if (flag->letter) end += sprintf(end, "%c%s", flag->letter, flag->argument ? ":" : "");
  }
  for (int code; (code = getopt_long(count, arguments, letters, options, NULL)) != -1;) {
    size_t place = 0;
    while (place < COUNT(flags) && options[place].val != code) place++;
    if (place == COUNT(flags)) return fail("--help lists the options");
    if (!apply_flag(&flags[place], optarg)) return false;
  }
  return optind == count || fail("%s is no option; commands come on standard input", quote(arguments[optind]).text);
}
