//! nvcc's command line: what it asks for, and how clang is asked for the same.
//!
//! | Module          | Job                                                    |
//! |-----------------|--------------------------------------------------------|
//! | `options`       | The table of nvcc's documented options                 |
//! | `arguments`     | From words to options and inputs                       |
//! | `architectures` | `-arch`, `-code` and `-gencode`                        |
//! | `host_flags`    | What `-Xcompiler` hands to the host compiler           |
//! | `translate`     | From options to clang's flags                          |
//! | `request`       | A whole command, and the commands that it is made of   |

mod architectures;
mod arguments;
mod host_flags;
mod options;
mod request;
mod translate;

pub use self::architectures::Target;
pub use self::options::Phase;
pub use self::request::{Request, Unit};
pub use self::translate::in_clang_command;
