unsafe extern "C" {
    safe fn scale(value: i32, factor: i32) -> i32;
}

fn main() {
    println!("{}", if std::env::args().count() > 1 { scale(65536, 65537) } else { scale(6, 7) });
}
