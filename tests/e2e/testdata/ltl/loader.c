// Stands in for LTSmin: it loads a PINS library, explores it breadth first, and prints each state with its labels.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { most_slots = 64, most_states = 20000 };
enum { format_bool = 4, format_sint32 = 6 };  // Of LTSmin's data_format_t.

typedef struct {
  int* labels;
  int group;
  int por_proviso;
} transition_info_t;
typedef void (*TransitionCB)(void*, transition_info_t*, int*, int*);
typedef struct {
  int rows, columns, set;
} matrix_t;

static int length, labels, count, transitions;
static int types, formats[most_slots], slot_formats[most_slots];
static char *slot_names[most_slots], *label_names[most_slots];
static int states[most_states][most_slots];
static matrix_t *dependencies, *label_dependencies;
static int (*next_states)(void*, int, int*, TransitionCB, void*);
static int (*label_of)(void*, int, int*);

static void require(int condition, const char* what) {
  if (!condition) {
    fprintf(stderr, "loader: expected %s\n", what);
    exit(1);
  }
}

static void add(int* state) {
  for (int i = 0; i < count; ++i) {
    if (memcmp(states[i], state, length * sizeof(int)) == 0) {
      return;
    }
  }
  require(count < most_states, "a small model");
  memcpy(states[count++], state, length * sizeof(int));
}

static void on_transition(void* context, transition_info_t* info, int* target, int* copied) {
  require(info->group == *(int*)context, "the group that was asked for");
  ++transitions;
  add(target);
}

void* lts_type_create(void) { return &length; }
void lts_type_set_state_length(void* type, int given) { require((length = given) <= most_slots, "a short vector"); }
int lts_type_put_type(void* type, const char* name, int format, int* is_new) {
  return formats[types] = format, types++;
}
void lts_type_set_state_name(void* type, int slot, const char* name) { slot_names[slot] = strdup(name); }
void lts_type_set_state_typeno(void* type, int slot, int number) { slot_formats[slot] = formats[number]; }
void lts_type_set_state_label_count(void* type, int given) { labels = given; }
void lts_type_set_state_label_name(void* type, int label, const char* name) { label_names[label] = strdup(name); }
void lts_type_set_state_label_typeno(void* type, int label, int number) {
  require(formats[number] == format_bool, "labels of Bool");
}
int dm_create(matrix_t* matrix, int rows, int columns) { return *matrix = (matrix_t){rows, columns, 0}, 0; }
void dm_set(matrix_t* matrix, int row, int column) { matrix->set += row < matrix->rows && column < matrix->columns; }
void GBsetLTStype(void* model, void* type) { require(type == &length, "the type that was made"); }
void GBsetInitialState(void* model, int* state) { add(state); }
void GBsetDMInfo(void* model, matrix_t* matrix) { dependencies = matrix; }
void GBsetStateLabelInfo(void* model, matrix_t* matrix) { label_dependencies = matrix; }
void GBsetNextStateLong(void* model, int (*method)(void*, int, int*, TransitionCB, void*)) { next_states = method; }
void GBsetStateLabelLong(void* model, int (*method)(void*, int, int*)) { label_of = method; }
void ltsmin_abort(int status) { exit(status); }

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW);
  require(library != NULL, library != NULL ? "" : dlerror());
  require(dlsym(library, "pins_plugin_name") != NULL, "a name");
  ((void (*)(void*))dlsym(library, "pins_model_init"))(NULL);
  require(dependencies->columns == length && dependencies->set == dependencies->rows * length, "a full matrix");
  require(label_dependencies->rows == labels, "a row for each label");
  for (int state = 0; state < count; ++state) {
    for (int group = 0; group < dependencies->rows; ++group) {
      const int before = transitions;
      const int reported = next_states(NULL, group, states[state], on_transition, &group);
      require(reported == transitions - before, "the number of successors");
    }
    for (int slot = 0; slot < length; ++slot) {
      const int is_bool = slot_formats[slot] == format_bool && (unsigned)states[state][slot] <= 1;
      require(is_bool || slot_formats[slot] == format_sint32, "slots of Bool or SInt32");
      printf("%s=%d ", slot_names[slot], states[state][slot]);
    }
    for (int label = 0; label < labels; ++label) {
      printf("%s=%d ", label_names[label], label_of(NULL, label, states[state]));
    }
    printf("\n");
  }
  printf("%d states\n", count);
  return 0;
}
