// The C++ client's transport as a Python module. loopwise_native/_transport.pyi has its interface.
#include <Python.h>

#include <memory>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "transport.h"

namespace loopwise::client {
namespace {

PyObject* failure_type = nullptr;
PyObject* call_type = nullptr;

// A Python object around a C++ value.
template <typename Value>
struct Box {
  PyObject head;
  Value* value;

  static Value& Of(PyObject* self) { return *reinterpret_cast<Box*>(self)->value; }

  static PyObject* Make(PyObject* type, std::unique_ptr<Value> value) {
    PyObject* self = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type), 0);
    if (self != nullptr) reinterpret_cast<Box*>(self)->value = value.release();
    return self;
  }

  static void Destroy(PyObject* self) {
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(self));
    delete &Of(self);
    PyObject_Free(self);
    Py_DecRef(type);
  }
};

PyObject* Raise(const absl::Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;  // a signal's handler raised first
  PyObject* text =
      PyUnicode_DecodeUTF8(status.message().data(), status.message().size(), "replace");
  PyObject* arguments = Py_BuildValue("(iN)", status.raw_code(), text);
  if (arguments != nullptr) PyErr_SetObject(failure_type, arguments);
  Py_DecRef(arguments);
  return nullptr;
}

// A Call that waits without the interpreter's lock, and takes it back to look for signals.
class PythonCall {
 public:
  PythonCall(std::shared_ptr<Channel> channel, std::string_view method)
      : call_(std::move(channel), method, [this] { return SignalRaised(); }) {}

  // Runs `operation(call, deadline)`. False means that a Python exception is set.
  template <typename Operation>
  bool Wait(PyObject* timeout, Operation operation) {
    const double seconds = PyFloat_AsDouble(timeout);
    if (PyErr_Occurred() != nullptr) return false;
    if (busy_) return Raise(absl::FailedPreconditionError("the call is in use")) != nullptr;
    busy_ = true;
    thread_ = PyEval_SaveThread();
    const absl::Status status = operation(call_, After(std::chrono::duration<double>(seconds)));
    PyEval_RestoreThread(thread_);
    busy_ = false;
    if (!status.ok()) Raise(status);
    return status.ok();
  }

  PyObject* Received() const {
    if (call_.ended()) Py_RETURN_NONE;
    return PyBytes_FromStringAndSize(call_.received().data(), call_.received().size());
  }

  void Cancel() { call_.Cancel(); }

 private:
  bool SignalRaised() {
    PyEval_RestoreThread(thread_);
    const bool raised = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    return raised;
  }

  Call call_;
  PyThreadState* thread_ = nullptr;
  bool busy_ = false;  // guarded by the interpreter's lock
};

using CallBox = Box<PythonCall>;
using ChannelBox = Box<std::shared_ptr<Channel>>;

PyObject* Send(PyObject* self, PyObject* arguments) {
  const char* data = nullptr;
  Py_ssize_t size = 0;
  int last = 0;
  PyObject* timeout = nullptr;
  if (PyArg_ParseTuple(arguments, "y#pO", &data, &size, &last, &timeout) == 0) return nullptr;
  const auto send = [&](Call& call, Deadline deadline) {
    return call.Send(std::string_view(data, size), last != 0, deadline);
  };
  if (!CallBox::Of(self).Wait(timeout, send)) return nullptr;
  Py_RETURN_NONE;
}

PyObject* Receive(PyObject* self, PyObject* timeout) {
  const auto receive = [](Call& call, Deadline deadline) { return call.Receive(deadline); };
  return CallBox::Of(self).Wait(timeout, receive) ? CallBox::Of(self).Received() : nullptr;
}

PyObject* Exchange(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "exchange takes data and a timeout");
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(arguments[0], &data, &size) != 0) return nullptr;
  const auto exchange = [&](Call& call, Deadline deadline) {
    return call.Exchange(std::string_view(data, size), deadline);
  };
  return CallBox::Of(self).Wait(arguments[1], exchange) ? CallBox::Of(self).Received() : nullptr;
}

PyObject* Cancel(PyObject* self, PyObject* /*unused*/) {
  CallBox::Of(self).Cancel();
  Py_RETURN_NONE;
}

bool ReadArguments(PyObject* list, ChannelOptions& options) {
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    const char* key = nullptr;
    PyObject* value = nullptr;
    if (PyArg_Parse(PyList_GetItem(list, i), "(sO)", &key, &value) == 0) return false;
    if (const char* text = nullptr; PyUnicode_Check(value)) {
      if (PyArg_Parse(value, "s", &text) == 0) return false;
      options.arguments.emplace_back(key, text);
    } else {
      int number = 0;
      if (PyArg_Parse(value, "i", &number) == 0) return false;
      options.arguments.emplace_back(key, number);
    }
  }
  return true;
}

bool ReadMetadata(PyObject* list, ChannelOptions& options) {
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    const char *key = nullptr, *value = nullptr;
    if (PyArg_Parse(PyList_GetItem(list, i), "(ss)", &key, &value) == 0) return false;
    options.metadata.emplace_back(key, value);
  }
  return true;
}

bool ReadTls(PyObject* tls, ChannelOptions& options) {
  if (tls == Py_None) return true;
  const char *roots = nullptr, *key = nullptr, *chain = nullptr;
  if (PyArg_Parse(tls, "(yyy)", &roots, &key, &chain) == 0) return false;
  options.tls = {roots, key, chain};
  return true;
}

PyObject* NewChannel(PyObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  const char* target = nullptr;
  PyObject *settings = nullptr, *metadata = nullptr, *tls = nullptr;
  ChannelOptions options;
  if (PyArg_ParseTuple(arguments, "sO!O!O", &target, &PyList_Type, &settings, &PyList_Type,
                       &metadata, &tls) == 0 ||
      !ReadArguments(settings, options) || !ReadMetadata(metadata, options) ||
      !ReadTls(tls, options)) {
    return nullptr;
  }
  options.target = target;
  return ChannelBox::Make(type, std::make_unique<std::shared_ptr<Channel>>(
                                    std::make_shared<Channel>(std::move(options))));
}

PyObject* Start(PyObject* self, PyObject* name) {
  const char* method = nullptr;
  if (PyArg_Parse(name, "s", &method) == 0) return nullptr;
  const std::shared_ptr<Channel>& channel = ChannelBox::Of(self);
  if (!channel) return Raise(absl::CancelledError("the channel is closed"));
  return CallBox::Make(call_type, std::make_unique<PythonCall>(channel, method));
}

PyObject* Close(PyObject* self, PyObject* /*unused*/) {
  ChannelBox::Of(self).reset();
  Py_RETURN_NONE;
}

// Python's tables hold every kind of function under one pointer type.
template <typename Function>
void* Untyped(Function* function) {
  return reinterpret_cast<void*>(function);
}

PyMethodDef call_methods[] = {
    {"send", Send, METH_VARARGS},
    {"receive", Receive, METH_O},
    {"exchange", reinterpret_cast<PyCFunction>(Untyped(Exchange)), METH_FASTCALL},
    {"cancel", Cancel, METH_NOARGS},
    {}};
PyType_Slot call_slots[] = {
    {Py_tp_methods, call_methods}, {Py_tp_dealloc, Untyped(CallBox::Destroy)}, {}};
PyType_Spec call_spec = {"loopwise_native.Call", sizeof(CallBox), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, call_slots};

PyMethodDef channel_methods[] = {{"start", Start, METH_O}, {"close", Close, METH_NOARGS}, {}};
PyType_Slot channel_slots[] = {{Py_tp_methods, channel_methods},
                               {Py_tp_new, Untyped(NewChannel)},
                               {Py_tp_dealloc, Untyped(ChannelBox::Destroy)},
                               {}};
PyType_Spec channel_spec = {"loopwise_native.Channel", sizeof(ChannelBox), 0, Py_TPFLAGS_DEFAULT,
                            channel_slots};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "loopwise_native._transport", nullptr, -1};

PyObject* CreateModule() {
  // Debian's Abseil would otherwise search for deadlocks at each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  PyObject* module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  failure_type = PyErr_NewException("loopwise_native.Failure", nullptr, nullptr);
  call_type = PyType_FromSpec(&call_spec);
  if (PyModule_AddObjectRef(module, "Failure", failure_type) != 0 ||
      PyModule_AddObjectRef(module, "Call", call_type) != 0 ||
      PyModule_AddObjectRef(module, "Channel", PyType_FromSpec(&channel_spec)) != 0) {
    Py_DecRef(module);
    return nullptr;
  }
  return module;
}

}  // namespace
}  // namespace loopwise::client

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives the name from the module's.
PyMODINIT_FUNC PyInit__transport() { return loopwise::client::CreateModule(); }
