mod shapes {
    pub struct Square(pub usize);

    impl Square {
        #[inline(never)]
        pub fn area(&self) -> usize {
            (0..self.0).map(|row| std::hint::black_box(row)).sum()
        }
    }
}

fn main() {
    println!("{}", shapes::Square(std::env::args().count()).area());
}
