//! Draws a sum as if by a shaky hand. It is pixels and not text or paths, so reading it takes eyes or image recognition.

use std::f32::consts::TAU;

use rand::RngExt;
use rand::rngs::StdRng;

const WIDTH: usize = 240;
const HEIGHT: usize = 80;
const SCRIBBLES: usize = 3;
const SPECKS: usize = 60;

type Point = (f32, f32);

/// A sign's strokes on a grid 4 wide and 8 high. Each point is written as its x and y digits.
fn strokes(sign: char) -> &'static [&'static [u8]] {
    match sign {
        '0' => &[&[20, 11, 3, 5, 17, 28, 37, 45, 43, 31, 20]],
        '1' => &[&[12, 20, 28]],
        '2' => &[&[2, 10, 30, 42, 34, 8, 48]],
        '3' => &[&[1, 20, 41, 42, 24, 45, 47, 28, 7]],
        '4' => &[&[38, 30, 6, 46]],
        '5' => &[&[40, 10, 4, 23, 44, 47, 28, 7]],
        '6' => &[&[30, 12, 5, 7, 28, 47, 45, 24, 5]],
        '7' => &[&[0, 40, 18]],
        '8' => &[&[24, 2, 1, 20, 41, 42, 24, 5, 7, 28, 47, 45, 24]],
        '9' => &[&[43, 24, 3, 1, 20, 41, 43, 36, 18]],
        _ => &[&[4, 44], &[22, 26]],
    }
}

/// One bit for each pixel, set for white.
struct Canvas {
    pixels: Vec<u8>,
    /// The phases of the waves that bend everything on it.
    ripple: Point,
}

impl Canvas {
    fn dot(&mut self, (x, y): Point, radius: f32) {
        let (x, y) = (x + 2.0 * (y / 9.0 + self.ripple.0).sin(), y + 4.0 * (x / 17.0 + self.ripple.1).sin());
        let around = |middle: f32, size: usize| (middle - radius) as usize..((middle + radius) as usize + 1).min(size);
        for row in around(y, HEIGHT) {
            for column in around(x, WIDTH)
                .filter(|column| (*column as f32 - x).powi(2) + (row as f32 - y).powi(2) <= radius * radius)
            {
                self.pixels[(row * WIDTH + column) / 8] &= !(0x80 >> (column % 8));
            }
        }
    }

    fn stroke(&mut self, points: &[Point], radius: f32) {
        for &[(x, y), (to_x, to_y)] in points.array_windows() {
            let steps = (to_x - x).hypot(to_y - y).ceil().max(1.0);
            for way in (0..=steps as u32).map(|step| step as f32 / steps) {
                self.dot((x + way * (to_x - x), y + way * (to_y - y)), radius);
            }
        }
    }
}

/// Gives a PNG of up to six digits and plus signs.
pub fn draw(text: &str, dice: &mut StdRng) -> Vec<u8> {
    let mut any = |low: f32, high: f32| dice.random_range(low..high);
    let mut canvas = Canvas { pixels: vec![u8::MAX; WIDTH * HEIGHT / 8], ripple: (any(0.0, TAU), any(0.0, TAU)) };
    let mut x = any(22.0, 36.0);
    for sign in text.chars() {
        let (y, scale, (sin, cos)) = (any(34.0, 46.0), any(4.6, 5.6), any(-0.25, 0.25).sin_cos());
        for stroke in strokes(sign) {
            let place = |point: &u8| {
                let right = scale * (f32::from(point / 10) - 2.0 + any(-0.15, 0.15));
                let down = scale * (f32::from(point % 10) - 4.0 + any(-0.15, 0.15));
                (x + right * cos - down * sin, y + right * sin + down * cos)
            };
            canvas.stroke(&stroke.iter().map(place).collect::<Vec<_>>(), 2.1);
        }
        x += any(31.0, 37.0);
    }
    for _ in 0..SCRIBBLES {
        canvas.stroke(&[0, WIDTH / 2, WIDTH].map(|x| (x as f32, any(0.0, HEIGHT as f32))), 0.7);
    }
    for _ in 0..SPECKS {
        canvas.dot((any(0.0, WIDTH as f32), any(0.0, HEIGHT as f32)), any(0.7, 1.6));
    }

    let mut image = Vec::new();
    let mut encoder = png::Encoder::new(&mut image, WIDTH as u32, HEIGHT as u32);
    encoder.set_depth(png::BitDepth::One);
    encoder.write_header().and_then(|mut writer| writer.write_image_data(&canvas.pixels)).expect("the size is right");
    image
}
