//! Data in and out: ndarray, printing, and copies to the caller's memory.

use crate::trial::Trial;
use crate::{Outcome, on_every_device};
use warpfold::Error;
use warpfold::ndarray::{Array, Array2, ArrayD, ArrayRef2, CowArray, ShapeBuilder, arr0, array, s};
use warpfold::prelude::*;

fn counting(shape: &[usize]) -> ArrayD<i32> {
    Array::from_iter(0..shape.iter().product::<usize>() as i32).into_shape_with_order(shape).unwrap()
}

#[test]
fn an_array_of_any_layout_or_owner_is_an_argument() -> Outcome {
    let m: Array2<i32> = counting(&[5, 7]).into_dimensionality().unwrap();
    let row = m.row(2);
    let views = [
        m.view(),
        m.t(),
        m.slice(s![1..3, ..]),
        m.slice(s![..;2, 1..;3]),
        m.slice(s![..;-1, ..;-1]),
        m.slice(s![..0, ..;-2]),
        row.broadcast((3, 7)).unwrap(),
    ];
    Trial::new(|m: Matrix<i32>| m + 1).each(|next| {
        for view in views {
            let (expected, reference): (_, &ArrayRef2<i32>) = (&view + 1, &view);
            assert_eq!(next.run(view)?.to_array()?, expected);
            assert_eq!(next.run(reference)?.to_array()?, expected);
            assert_eq!(next.run(view.to_owned())?.to_array()?, expected);
            assert_eq!(next.run(view.to_shared())?.to_array()?, expected);
            assert_eq!(next.run(CowArray::from(view))?.to_array()?, expected);
            assert_eq!(next.run(view.into_dyn())?.to_array()?, expected);
        }
        Ok(())
    })
}

#[test]
fn arrays_of_any_rank_and_element_upload() -> Outcome {
    let pairs = counting(&[2, 1, 2, 3, 1, 2]).mapv(|n| (n > 9, n)).reversed_axes();
    on_every_device(|device| {
        assert_eq!(device.upload::<_, 6>(&pairs)?.to_array()?.into_dyn(), pairs);
        assert_eq!(device.upload(arr0(2.5))?.to_array()?, arr0(2.5));
        assert_eq!(device.upload(&array![[1, 2, 3]])?.shape(), [1, 3]);
        let message = device.upload::<_, 1>(counting(&[2, 3])).unwrap_err().to_string();
        assert!(message.starts_with(file!()) && message.ends_with("rank 1, but got rank 2, with shape [2, 3]"));
        let one = arr0(1u64);
        assert!(matches!(device.upload(one.broadcast(1 << 50).unwrap()), Err(Error::InvalidShape { .. })));
        assert!(matches!(device.upload(one.broadcast(1 << 48).unwrap()), Err(Error::OutOfMemory { .. })));
        let vast = device.upload(([0u8; 0], [1 << 40, 0, 1 << 40]))?;
        assert!(matches!(vast.to_array(), Err(Error::InvalidShape { .. })));
        assert_eq!(format!("{vast} {vast:#}"), "[[[]]] [[[]]]");
        Ok(())
    })
}

#[test]
fn a_buffer_prints_as_an_ndarray_does() -> Outcome {
    fn compare<const D: usize>(device: &Device, shape: [usize; D]) -> Outcome {
        let array = counting(&shape);
        let buffer = device.upload::<_, D>(&array)?;
        assert_eq!(format!("{buffer} {buffer:#} {buffer:+5}"), format!("{array} {array:#} {array:+5}"), "{shape:?}");
        assert!(format!("{array:?}").starts_with(&format!("{buffer:?}")), "{buffer:?}");
        Ok(())
    }
    on_every_device(|device| {
        compare(device, [])?;
        [0, 3, 499, 500, 501, 2001].into_iter().try_for_each(|len| compare(device, [len]))?;
        [[3, 0], [13, 13], [41, 25], [700, 1], [2, 900], [11, 47]].into_iter().try_for_each(|s| compare(device, s))?;
        [[7, 13, 15], [200, 2, 2]].into_iter().try_for_each(|shape| compare(device, shape))?;
        assert_eq!(format!("{:?}", device.upload(&[Some(('a', 1.0)), None])?), "[Some(('a', 1.0)), None], shape=[2]");
        Ok(())
    })
}

#[test]
fn a_buffer_is_copied_to_a_slice_or_a_view() -> Outcome {
    let pairs: Vec<_> = (0..300_000).map(|n: i32| (n % 3 == 0, n)).collect();
    let m: Array2<i32> = counting(&[3, 4]).into_dimensionality().unwrap();
    on_every_device(|device| {
        let mut copy = vec![(false, 0); pairs.len()];
        device.upload(&pairs)?.copy_to(&mut copy)?;
        assert!(copy == pairs);
        let mut letters = ['-'; 3];
        device.upload(&['é', 'z'])?.copy_to(&mut letters[1..])?;
        assert_eq!(letters, ['-', 'é', 'z']);
        let mut halves = [f16::ZERO; 2];
        device.upload(&[f16::ONE, f16::MAX])?.copy_to(&mut halves)?;
        assert_eq!(halves, [f16::ONE, f16::MAX]);

        let (buffer, mut wide) = (device.upload(&m)?, Array2::zeros((3, 8)));
        for mut array in [Array2::zeros((3, 4)), Array2::zeros((3, 4).f())] {
            buffer.copy_to_array(&mut array)?;
            assert_eq!(array, m);
        }
        buffer.copy_to_array(&mut wide.slice_mut(s![..;-1, ..;2]))?;
        assert_eq!((wide.slice(s![..;-1, ..;2]), wide.sum()), (m.view(), m.sum()));

        let message = buffer.copy_to(&mut [0; 11]).unwrap_err().to_string();
        assert!(message.starts_with(file!()) && message.ends_with("shape [3, 4] to a destination of shape [11]"));
        let turned = buffer.copy_to_array(&mut Array2::zeros((4, 3)));
        assert!(matches!(turned, Err(Error::DestinationMismatch { destination, .. }) if destination == [4, 3]));
        Ok(())
    })
}
