#include <pthread.h>

#include <cstdlib>

#include "bindings/arrays.hpp"
#include "simd/dispatch.hpp"

namespace superpix::bindings {
namespace {

unsigned long main_thread_id;

void record_main_thread() {
  main_thread_id =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  // The thread that forks becomes the main thread of the child.
  pthread_atfork(nullptr, nullptr, [] { main_thread_id = PyThread_get_thread_ident(); });
}

void run_signal_handlers(void*) {
  const py::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

InterruptHandler get_interrupt_handler() {
  return PyThread_get_thread_ident() == main_thread_id ? run_signal_handlers : nullptr;
}

}  // namespace superpix::bindings

PYBIND11_MODULE(_core, module) {
  using namespace superpix;
  if (const char* forced = std::getenv("SUPERPIX_SIMD"); forced && *forced) {
    use_instruction_set(forced);
  }
  bindings::record_main_thread();
  module.attr("MAX_PIXELS") = kMaxPixels;
  module.def("list_instruction_sets", list_instruction_sets);
  module.def("get_instruction_set", [] { return get_instruction_set_name(get_instruction_set()); });
  module.def("use_instruction_set", use_instruction_set);
  bindings::bind_scales(module);
  bindings::bind_segmentation(module);
  bindings::bind_boundaries(module);
  bindings::bind_labels(module);
  bindings::bind_graph(module);
  bindings::bind_measures(module);
  bindings::bind_stages(module);
}
