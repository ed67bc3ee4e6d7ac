#pragma once

// The part of LTSmin 3's PINS interface that the library uses. The program that loads it defines these.
extern "C" {

struct grey_box_model;
struct lts_type_s;
struct matrix;

struct transition_info {
  int* labels;
  int group;
  int por_proviso;
};

// A formula needs a Bool where it wants a truth value, and its numbers are of SInt32.
enum data_format_t { LTStypeBool = 4, LTStypeSInt32 = 6 };

using TransitionCB = void (*)(void* context, transition_info* info, int* target, int* copied);
using next_method_grey_t = int (*)(grey_box_model* model, int group, int* source, TransitionCB report, void* context);
using get_label_method_t = int (*)(grey_box_model* model, int label, int* state);

lts_type_s* lts_type_create();
void lts_type_set_state_length(lts_type_s* type, int length);
int lts_type_put_type(lts_type_s* type, const char* name, data_format_t format, int* is_new);
void lts_type_set_state_name(lts_type_s* type, int slot, const char* name);
void lts_type_set_state_typeno(lts_type_s* type, int slot, int number);
void lts_type_set_state_label_count(lts_type_s* type, int count);
void lts_type_set_state_label_name(lts_type_s* type, int label, const char* name);
void lts_type_set_state_label_typeno(lts_type_s* type, int label, int number);

int dm_create(matrix* created, int rows, int columns);
void dm_set(matrix* changed, int row, int column);

void GBsetLTStype(grey_box_model* model, lts_type_s* type);
void GBsetInitialState(grey_box_model* model, int* state);
void GBsetDMInfo(grey_box_model* model, matrix* dependencies);
void GBsetStateLabelInfo(grey_box_model* model, matrix* dependencies);
void GBsetNextStateLong(grey_box_model* model, next_method_grey_t method);
void GBsetStateLabelLong(grey_box_model* model, get_label_method_t method);

[[noreturn]] void ltsmin_abort(int status);
}
