<?xml version="1.0" encoding="UTF-8"?>
<root>
  <TrackContestISBI2012 SNR="NA" density="NA" scenario="NA" kinlink="{&quot;version&quot;: &quot;0.1.0&quot;, &quot;settings&quot;: {&quot;method&quot;: &quot;auto&quot;, &quot;max_distance&quot;: null, &quot;max_gap&quot;: 1, &quot;divisions&quot;: null, &quot;forced&quot;: [], &quot;forbidden&quot;: []}, &quot;spacing&quot;: [2.0, 0.5], &quot;unit&quot;: &quot;um&quot;}">
    <particle>
      <detection t="1" x="4.0" y="5.0" z="0.0" />
      <detection t="2" x="5.0" y="5.25" z="0.0" />
      <detection t="3" x="6.0" y="3.0" z="0.0" />
    </particle>
    <particle>
      <detection t="1" x="9.0" y="20.0" z="0.0" />
      <detection t="3" x="9.0" y="21.0" z="0.0" />
    </particle>
    <particle>
      <detection t="3" x="6.5" y="8.0" z="0.0" />
    </particle>
  </TrackContestISBI2012>
</root>
