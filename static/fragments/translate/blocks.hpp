#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

checker::Procedure write_instance(Pass& pass, InstanceId id);  // It has no steps unless the instance is active.

}  // namespace chanwatch::fragments
