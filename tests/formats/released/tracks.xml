<?xml version="1.0" encoding="UTF-8"?>
<TrackMate version="7.11.1">
  <Log>Written by kinlink 0.1.0.</Log>
  <Model spatialunits="um" timeunits="time">
    <FeatureDeclarations>
      <SpotFeatures>
        <Feature feature="FRAME" name="FRAME" shortname="FRAME" dimension="NONE" isint="true" />
        <Feature feature="POSITION_T" name="POSITION_T" shortname="POSITION_T" dimension="TIME" isint="false" />
        <Feature feature="POSITION_X" name="POSITION_X" shortname="POSITION_X" dimension="POSITION" isint="false" />
        <Feature feature="POSITION_Y" name="POSITION_Y" shortname="POSITION_Y" dimension="POSITION" isint="false" />
        <Feature feature="POSITION_Z" name="POSITION_Z" shortname="POSITION_Z" dimension="POSITION" isint="false" />
        <Feature feature="VISIBILITY" name="VISIBILITY" shortname="VISIBILITY" dimension="NONE" isint="true" />
        <Feature feature="QUALITY" name="QUALITY" shortname="QUALITY" dimension="QUALITY" isint="false" />
        <Feature feature="RADIUS" name="RADIUS" shortname="RADIUS" dimension="LENGTH" isint="false" />
        <Feature feature="y" name="y" shortname="y" dimension="NONE" isint="false" />
        <Feature feature="x" name="x" shortname="x" dimension="NONE" isint="false" />
        <Feature feature="time" name="time" shortname="time" dimension="NONE" isint="false" />
        <Feature feature="track_id" name="track_id" shortname="track_id" dimension="NONE" isint="true" />
      </SpotFeatures>
      <EdgeFeatures>
        <Feature feature="SPOT_SOURCE_ID" name="SPOT_SOURCE_ID" shortname="SPOT_SOURCE_ID" dimension="NONE" isint="true" />
        <Feature feature="SPOT_TARGET_ID" name="SPOT_TARGET_ID" shortname="SPOT_TARGET_ID" dimension="NONE" isint="true" />
        <Feature feature="LINK_COST" name="LINK_COST" shortname="LINK_COST" dimension="COST" isint="false" />
        <Feature feature="CONFIDENCE" name="CONFIDENCE" shortname="CONFIDENCE" dimension="NONE" isint="false" />
      </EdgeFeatures>
      <TrackFeatures>
        <Feature feature="TRACK_ID" name="TRACK_ID" shortname="TRACK_ID" dimension="NONE" isint="true" />
        <Feature feature="TRACK_INDEX" name="TRACK_INDEX" shortname="TRACK_INDEX" dimension="NONE" isint="true" />
      </TrackFeatures>
    </FeatureDeclarations>
    <AllSpots nspots="6">
      <SpotsInFrame frame="1">
        <Spot ID="0" FRAME="1" POSITION_T="0.5" POSITION_X="2.0" POSITION_Y="10.0" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="5.0" x="4.0" time="0.5" name="a" track_id="7" />
        <Spot ID="4" FRAME="1" POSITION_T="0.5" POSITION_X="4.5" POSITION_Y="40.0" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="20.0" x="9.0" time="0.5" name="e" track_id="3" />
      </SpotsInFrame>
      <SpotsInFrame frame="2">
        <Spot ID="1" FRAME="2" POSITION_T="1.0" POSITION_X="2.5" POSITION_Y="10.5" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="5.25" x="5.0" time="1.0" name="=b" track_id="7" />
      </SpotsInFrame>
      <SpotsInFrame frame="3">
        <Spot ID="2" FRAME="3" POSITION_T="1.5" POSITION_X="3.0" POSITION_Y="6.0" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="3.0" x="6.0" time="1.5" name="c, d" track_id="8" />
        <Spot ID="3" FRAME="3" POSITION_T="1.5" POSITION_X="3.25" POSITION_Y="16.0" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="8.0" x="6.5" time="1.5" name="é" track_id="9" />
        <Spot ID="5" FRAME="3" POSITION_T="1.5" POSITION_X="4.5" POSITION_Y="42.0" POSITION_Z="0.0" VISIBILITY="1" QUALITY="1.0" RADIUS="1.0" y="21.0" x="9.0" time="1.5" name="f" track_id="3" />
      </SpotsInFrame>
    </AllSpots>
    <AllTracks>
      <Track TRACK_ID="0" TRACK_INDEX="0" name="Track_0">
        <Edge SPOT_SOURCE_ID="0" SPOT_TARGET_ID="1" LINK_COST="-1.0" CONFIDENCE="0.9" />
        <Edge SPOT_SOURCE_ID="1" SPOT_TARGET_ID="2" LINK_COST="-1.0" CONFIDENCE="0.8" />
        <Edge SPOT_SOURCE_ID="1" SPOT_TARGET_ID="3" LINK_COST="-1.0" CONFIDENCE="0.7" />
      </Track>
      <Track TRACK_ID="1" TRACK_INDEX="1" name="Track_1">
        <Edge SPOT_SOURCE_ID="4" SPOT_TARGET_ID="5" LINK_COST="-1.0" CONFIDENCE="0.6" />
      </Track>
    </AllTracks>
    <FilteredTracks>
      <TrackID TRACK_ID="0" />
      <TrackID TRACK_ID="1" />
    </FilteredTracks>
  </Model>
  <Settings>
    <ImageData width="10" height="22" nslices="1" nframes="4" pixelwidth="0.5" pixelheight="2.0" voxeldepth="1.0" timeinterval="1.0" filename="tracks.tif" folder="" />
    <DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="1.0" />
    <InitialSpotFilter feature="QUALITY" value="-Infinity" isabove="true" />
    <SpotFilterCollection />
    <TrackerSettings TRACKER_NAME="MANUAL_TRACKER" />
    <TrackFilterCollection />
    <AnalyzerCollection>
      <SpotAnalyzers />
      <EdgeAnalyzers />
      <TrackAnalyzers />
    </AnalyzerCollection>
  </Settings>
  <GUIState state="ConfigureViews" />
  <DisplaySettings />
  <Kinlink record="{&quot;version&quot;: &quot;0.1.0&quot;, &quot;settings&quot;: {&quot;method&quot;: &quot;auto&quot;, &quot;max_distance&quot;: null, &quot;max_gap&quot;: 1, &quot;divisions&quot;: null, &quot;forced&quot;: [], &quot;forbidden&quot;: []}, &quot;spacing&quot;: [2.0, 0.5], &quot;unit&quot;: &quot;um&quot;, &quot;columns&quot;: [[&quot;frame&quot;, &quot;FRAME&quot;, &quot;integer&quot;], [&quot;y&quot;, &quot;y&quot;, &quot;float&quot;], [&quot;x&quot;, &quot;x&quot;, &quot;float&quot;], [&quot;time&quot;, &quot;time&quot;, &quot;float&quot;], [&quot;name&quot;, &quot;name&quot;, &quot;text&quot;], [&quot;track_id&quot;, &quot;track_id&quot;, &quot;integer&quot;]]}">
  </Kinlink>
</TrackMate>
