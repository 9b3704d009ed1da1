//! Private names, which the compiler and `__slots__` must spell alike.

/// What `name` becomes inside the class `class_name`, if it is private: `__x` in `C` is `_C__x`.
pub fn mangle(class_name: &str, name: &str) -> Option<String> {
    let is_private = name.starts_with("__") && !name.ends_with("__") && !name.contains('.');
    let class_name = class_name.trim_start_matches('_');
    (is_private && !class_name.is_empty()).then(|| format!("_{class_name}{name}"))
}
