//! Giving a variable its name in the image.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;

use crate::llvm::Global;

pub fn rename(global: Global, symbol: &str) -> Result<()> {
    let name = global.name();
    if name == Name::from(symbol) {
        return Ok(());
    }
    if global.module().get(symbol).is_some() {
        fail!("`{}` needs the name `{symbol}`, which is taken", name.readable(); "rename one of the two, or leave it out with `exclude=`");
    }
    global.set_name(symbol);
    Ok(())
}
