# Debian's own file offers a static zstd first, which cannot be linked into a Python module.
add_library(zstd::libzstd_shared INTERFACE IMPORTED GLOBAL)
set_target_properties(zstd::libzstd_shared PROPERTIES INTERFACE_LINK_LIBRARIES zstd)
