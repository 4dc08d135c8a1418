// Follows a kernel's source, which has named it KERNEL. It is what the runner calls.
namespace emulated {

template <int...>
struct Places {};

// A parameter's size and alignment, and its type inside g++'s name for this function.
struct Parameter {
  long size, alignment;
  const char* type;
};

template <class T>
constexpr Parameter describe() {
  return {sizeof(T), alignof(T), __PRETTY_FUNCTION__};
}

template <class... T>
const Parameter* describe_all(void (*)(T...)) {
  static constexpr Parameter all[] = {describe<T>()..., {}};
  return all;
}

template <class... T, int... PLACE>
void call(void (*kernel)(T...), void** parameters, Places<PLACE...>) {
  kernel(*static_cast<T*>(parameters[PLACE])...);
}

template <class... T>
void call(void (*kernel)(T...), void** parameters) {
  call(kernel, parameters, Places<__integer_pack(sizeof...(T))...>());
}

}  // namespace emulated

extern "C" __attribute__((visibility("default"))) const emulated::Parameter* entry_parameters() {
  return emulated::describe_all(KERNEL);
}

extern "C" __attribute__((visibility("default"))) const char* entry(emulated::Launch* launch) {
  auto kernel = [](void** parameters) { emulated::call(KERNEL, parameters); };
  return emulated::run(*launch, kernel, [] { return emulated::dynamic_shared; });
}
