mod shapes {
    pub struct Square(pub usize);

    impl Square {
        #[inline(never)]
        pub fn area(&self) -> usize {
            (0..self.0).map(|row| unsafe { std::ptr::read_volatile(&row) }).sum()
        }
    }
}

fn main() {
    println!("{}", shapes::Square(std::env::args().count()).area());
}
