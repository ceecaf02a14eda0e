// Kernels that route beats without arithmetic. Each is one flat loop at II=1.
#ifndef SF_LINKS_HPP
#define SF_LINKS_HPP

#include "sf_counters.hpp"

namespace sf {

// Returns a word whose elements are those of `word`, extended to OutBits bits.
//
// @tparam Count    Number of elements.
// @tparam Bits     Bit width of an input element.
// @tparam Signed   Sign-extend the elements if true, zero-extend them if false.
// @tparam OutBits  Bit width of an output element.
// @param word      Input word.
template <int Count, int Bits, bool Signed, int OutBits>
ap_uint<Count * OutBits> extend_elements(ap_uint<Count * Bits> const& word) {
#pragma HLS inline
  if (Bits == OutBits) return word;
  Integer<Bits, Signed> elements[Count];
#pragma HLS array_partition variable=elements type=complete
  split<Bits, Signed>(word, elements);
  return join<OutBits>(elements);
}

// Copies a stream. It is the process before a FIFO.
//
// @tparam Bits   Bit width of a beat.
// @tparam Beats  Beats per pixel.
// @param frame   Frame header of the input.
// @param in      Input.
// @param out     Copy.
template <int Bits, int Beats>
void copy(Frame const frame, hls::stream<ap_uint<Bits>>& in, hls::stream<ap_uint<Bits>>& out) {
  BeatCounter<Beats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    out.write(in.read());
  }
}

// Copies a stream to two outputs.
//
// @tparam Bits   Bit width of a beat.
// @tparam Beats  Beats per pixel.
// @param frame   Frame header of the input.
// @param in      Input.
// @param out     First copy.
// @param other   Second copy.
template <int Bits, int Beats>
void fork(Frame const frame, hls::stream<ap_uint<Bits>>& in, hls::stream<ap_uint<Bits>>& out,
          hls::stream<ap_uint<Bits>>& other) {
  BeatCounter<Beats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<Bits> const word = in.read();
    out.write(word);
    other.write(word);
  }
}

// Outputs a bit range of some of each pixel's beats, such as a range of channels.
//
// @tparam InBits     Bit width of an input beat.
// @tparam LowBit     Index of the lowest bit of the range.
// @tparam OutBits    Bit width of the range.
// @tparam InBeats    Input beats per pixel.
// @tparam FirstBeat  Index of the first beat that is output.
// @tparam OutBeats   Output beats per pixel.
// @param frame       Frame header of the input.
// @param in          InBeats beats per pixel.
// @param out         OutBeats beats per pixel.
template <int InBits, int LowBit, int OutBits, int InBeats, int FirstBeat, int OutBeats>
void slice(Frame const frame, hls::stream<ap_uint<InBits>>& in, hls::stream<ap_uint<OutBits>>& out) {
  BeatCounter<InBeats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<OutBits> const word = in.read() >> LowBit;
    if (FirstBeat <= counter.beat() && counter.beat() < FirstBeat + OutBeats) out.write(word);
  }
}

// Extends every element of a stream to more bits.
//
// @tparam Count    Elements per beat.
// @tparam Beats    Beats per pixel.
// @tparam Bits     Bit width of an input element.
// @tparam Signed   Whether input elements are signed.
// @tparam OutBits  Bit width of an output element.
// @param frame     Frame header of the input.
// @param in        Input.
// @param out       One beat per input beat.
template <int Count, int Beats, int Bits, bool Signed, int OutBits>
void extend(Frame const frame, hls::stream<ap_uint<Count * Bits>>& in,
            hls::stream<ap_uint<Count * OutBits>>& out) {
  BeatCounter<Beats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    out.write(extend_elements<Count, Bits, Signed, OutBits>(in.read()));
  }
}

// Concatenates a beat of each of two streams into one beat.
//
// @tparam Channels       Channels per beat of `in`.
// @tparam InBits         Bit width of an element of `in`.
// @tparam Signed         Whether the elements of `in` are signed.
// @tparam OtherChannels  Channels per beat of `other`.
// @tparam OtherBits      Bit width of an element of `other`.
// @tparam OtherSigned    Whether the elements of `other` are signed.
// @tparam Bits           Bit width to which every element is extended.
// @tparam Beats          Beats per pixel, on all three streams.
// @param frame           Frame header of both inputs.
// @param in              First input. Its channels are in the lowest bits of the output.
// @param other           Second input.
// @param out             Output.
template <int Channels, int InBits, bool Signed, int OtherChannels, int OtherBits, bool OtherSigned, int Bits,
          int Beats>
void concat(Frame const frame, hls::stream<ap_uint<Channels * InBits>>& in,
            hls::stream<ap_uint<OtherChannels * OtherBits>>& other,
            hls::stream<ap_uint<(Channels + OtherChannels) * Bits>>& out) {
  BeatCounter<Beats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<(Channels + OtherChannels) * Bits> word =
        extend_elements<Channels, InBits, Signed, Bits>(in.read());
    word(word.width - 1, Channels * Bits) =
        extend_elements<OtherChannels, OtherBits, OtherSigned, Bits>(other.read());
    out.write(word);
  }
}

// Concatenates two streams in time: each pixel's beats of `in`, and then those of `other`.
//
// @tparam Channels     Channels per beat, on all three streams.
// @tparam Beats        Beats per pixel of `in`.
// @tparam InBits       Bit width of an element of `in`.
// @tparam Signed       Whether the elements of `in` are signed.
// @tparam OtherBeats   Beats per pixel of `other`.
// @tparam OtherBits    Bit width of an element of `other`.
// @tparam OtherSigned  Whether the elements of `other` are signed.
// @tparam Bits         Bit width to which every element is extended.
// @param frame         Frame header of both inputs.
// @param in            First input.
// @param other         Second input.
// @param out           Beats + OtherBeats beats per pixel.
template <int Channels, int Beats, int InBits, bool Signed, int OtherBeats, int OtherBits, bool OtherSigned,
          int Bits>
void interleave(Frame const frame, hls::stream<ap_uint<Channels * InBits>>& in,
                hls::stream<ap_uint<Channels * OtherBits>>& other,
                hls::stream<ap_uint<Channels * Bits>>& out) {
  BeatCounter<Beats + OtherBeats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    out.write(counter.beat() < Beats ? extend_elements<Channels, InBits, Signed, Bits>(in.read())
                                     : extend_elements<Channels, OtherBits, OtherSigned, Bits>(other.read()));
  }
}

// Data width converter: packs Parts beats into one beat, the first in the lowest bits. If Parts does
// not divide PixelBeats, the upper bits of a pixel's last output beat are padding.
//
// @tparam InBits      Bit width of an input beat.
// @tparam Parts       Input beats per output beat.
// @tparam OutBits     Bit width of an output beat, at most InBits * Parts. Higher bits are discarded.
// @tparam PixelBeats  Input beats per pixel.
// @param frame        Frame header of the input.
// @param in           PixelBeats beats per pixel.
// @param out          ceil(PixelBeats / Parts) beats per pixel.
template <int InBits, int Parts, int OutBits, int PixelBeats>
void upsize(Frame const frame, hls::stream<ap_uint<InBits>>& in, hls::stream<ap_uint<OutBits>>& out) {
  static_assert(1 < Parts && OutBits <= InBits * Parts, "Parts must exceed 1 and hold OutBits");
  constexpr int kMissingBits = (ceil_div(PixelBeats, Parts) * Parts - PixelBeats) * InBits;
  BeatCounter<PixelBeats> counter(frame);
  Counter<Parts> part;
  ap_uint<InBits * Parts> word = 0;

  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    word >>= InBits;
    word(InBits * Parts - 1, InBits * (Parts - 1)) = in.read();
    bool const is_pixel_end = counter.is_last_beat();
    if (part.advance(is_pixel_end)) {
      out.write(is_pixel_end ? ap_uint<OutBits>(word >> kMissingBits) : ap_uint<OutBits>(word));
    }
  }
}

// Data width converter: splits each beat into beats of OutBits bits, the lowest bits first. A pixel
// ends after PixelBeats output beats, and the rest of its last input beat is discarded.
//
// @tparam InBits      Bit width of an input beat.
// @tparam OutBits     Bit width of an output beat, less than InBits.
// @tparam PixelBeats  Output beats per pixel.
// @param frame        Frame header of the input.
// @param in           Input.
// @param out          PixelBeats beats per pixel.
template <int InBits, int OutBits, int PixelBeats>
void downsize(Frame const frame, hls::stream<ap_uint<InBits>>& in, hls::stream<ap_uint<OutBits>>& out) {
  BeatCounter<PixelBeats> counter(frame);
  Counter<ceil_div(InBits, OutBits)> part;
  ap_uint<InBits> word = 0;

  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    if (part.index() == 0) word = in.read();
    out.write(ap_uint<OutBits>(word));
    word >>= OutBits;
    part.advance(counter.is_last_beat());
  }
}

}  // namespace sf

#endif
